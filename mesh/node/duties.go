package node

import (
	"context"
	"sync"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/mesh/consensus"
	"opsmesh/mesh/link"
	"opsmesh/mesh/port"
	"opsmesh/mesh/replica"
)

// lead does what only the leader does, for one term.
func (s *server) lead(term context.Context) {
	s.hub.Store(link.NewHub(term, s.consensus, s.replica, s.credentials, s.root, s.authority, s.config.Log))
	defer s.hub.Store(nil)
	s.replica.Touch(consensus.TopicLeader)
	if !s.replica.Await(term, fsm.TopicHold, func() bool {
		_, held := replica.Lookup(s.replica, (*fsm.State).Held)
		return !held
	}) {
		return
	}
	var duties sync.WaitGroup
	for _, duty := range []func(context.Context){
		s.doChores, s.react, s.deliverEvents, s.tendClouds, s.enforceRetention, s.expireAttempts, s.rotateGossipKey,
	} {
		duties.Go(func() { duty(term) })
	}
	duties.Wait()
}

// supervise keeps one goroutine running for each key that wanted lists, until the term ends.
func supervise[K comparable, V any](term context.Context, r *replica.Replica, topic core.Topic, wanted func(*fsm.State) map[K]V, work func(context.Context, V)) {
	changes := r.Watch(topic)
	defer changes.Close()
	var workers sync.WaitGroup
	defer workers.Wait()
	running := map[K]context.CancelFunc{}
	for live := true; live; live = changes.Wait(term) {
		current := replica.Read(r, wanted)
		for key, stop := range running {
			if _, still := current[key]; !still {
				stop()
				delete(running, key)
			}
		}
		for key, value := range current {
			if running[key] == nil {
				ctx, stop := context.WithCancel(term)
				running[key] = stop
				workers.Go(func() { work(ctx, value) })
			}
		}
	}
}

// insist commits a command that is harmless to repeat, unless ctx ends first.
func insist[In, Out any](ctx context.Context, s *server, op fsm.Op[In, Out], in In) (out Out, err error) {
	for command := op.With(in); ; {
		outcome, err := s.consensus.Submit(ctx, command)
		if err == nil {
			return op.Answer(outcome)
		}
		if !port.Pause(ctx, 100*time.Millisecond) {
			return out, err
		}
	}
}
