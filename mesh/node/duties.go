package node

import (
	"context"
	"slices"
	"sync"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/roster"
	"opsmesh/mesh/client"
	"opsmesh/mesh/consensus"
	"opsmesh/mesh/link"
	"opsmesh/mesh/port"
	"opsmesh/mesh/replica"
)

// leaderDuties each run for the length of a term. An engine's file adds its own.
var leaderDuties = []func(*server, context.Context){(*server).enforceRetention, (*server).doChores, (*server).deliverEvents}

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
	for _, duty := range leaderDuties {
		duties.Go(func() { duty(s, term) })
	}
	duties.Wait()
}

// enforceRetention looks after the store has grown, and often enough to notice age. Looking writes nothing.
func (s *server) enforceRetention(term context.Context) {
	policy := s.config.Retention
	flushed := s.replica.Watch(replica.TopicFlushed)
	defer flushed.Close()
	for port.Pause(term, 500*time.Millisecond) {
		cut, due, err := policy.Plan(s.replica, time.Now())
		if err == nil && due {
			if err = s.consensus.Propose(term, fsm.Prune.With(cut)); err == nil {
				err = s.replica.Flush()
			}
		}
		if err != nil && term.Err() == nil {
			s.config.Log.Warn("retention failed", "cause", err)
		}
		select {
		case <-flushed.C:
		case <-time.After(min(policy.EventAge, policy.HistoryAge, policy.AuditAge, 10*time.Minute) / 10):
		case <-term.Done():
		}
	}
}

// keepAdminFile lists every server in admin.yaml, so that it still works when this one is down or has moved.
func (s *server) keepAdminFile(ctx context.Context) {
	changes := s.replica.Watch(roster.TopicServers)
	defer changes.Close()
	for live := true; live; live = changes.Wait(ctx) {
		config, err := client.LoadConfig(s.path(AdminFile))
		admin, exists := config.Contexts[adminContext]
		if err != nil || !exists {
			return // the operator has taken it away
		}
		if addresses := port.Distinct([]string{s.address}, s.serverAddresses()); !slices.Equal(addresses, admin.Addresses) {
			admin.Addresses = addresses
			config.Contexts[adminContext] = admin
			if err := config.Save(s.path(AdminFile)); err != nil {
				s.config.Log.Warn("cannot update "+AdminFile, "cause", err)
			}
		}
	}
}
