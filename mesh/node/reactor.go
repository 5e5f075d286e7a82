package node

import (
	"context"
	"time"

	"opsmesh/engines/reactor"
	"opsmesh/fsm"
	"opsmesh/fsm/cursor"
	"opsmesh/fsm/event"
	"opsmesh/fsm/reaction"
	"opsmesh/mesh/port"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/schema"
)

// react runs the reactor, and starts it afresh from the state whenever a rulebook changes or a batch is in doubt.
func (s *server) react(term context.Context) {
	var done uint64
	for term.Err() == nil {
		var err error
		if done, err = s.reactUntilChange(term, done); err != nil {
			s.config.Log.Debug("the reactor starts over", "cause", err)
			port.Pause(term, 100*time.Millisecond)
		}
	}
}

func (s *server) reactUntilChange(term context.Context, done uint64) (uint64, error) {
	changes := s.replica.Watch(reaction.Topic)
	defer changes.Close()
	var books []reaction.Book
	var memory map[string][]byte
	place, open := replica.Lookup(s.replica, func(state *fsm.State) (cursor.Cursor, bool) {
		books, memory = state.Reactions.Books(), state.Reactions.Memory()
		return state.Cursors.Get(reaction.Cursor)
	})
	if !open {
		changes.Wait(term)
		return done, nil
	}
	ctx, stop := context.WithCancel(term)
	defer stop()
	go func() {
		changes.Wait(ctx)
		stop()
	}()
	latest := func(rulebook, tag string, seq uint64) bool {
		return replica.Read(s.replica, func(state *fsm.State) bool { return state.Watches.Latest(rulebook, tag, seq) })
	}
	return reactor.NewMatcher(books, memory, s.root, latest).Run(ctx, reactorMesh{s, term}, place, done)
}

// reactorMesh is a server as the reactor sees it.
type reactorMesh struct {
	*server
	term context.Context
}

func (m reactorMesh) Events(seq uint64, wanted func(string) bool) ([]event.Event, uint64, error) {
	return m.replica.SealedEventsAfter(seq, wanted)
}

func (m reactorMesh) Holds(version uint64) bool {
	place, _ := replica.Lookup(m.replica, func(s *fsm.State) (cursor.Cursor, bool) { return s.Cursors.Get(reaction.Cursor) })
	return place.Version == version
}

func (m reactorMesh) Await(ctx context.Context, seq uint64) { m.replica.AwaitEventAfter(ctx, seq) }

// Commit outlasts a change of rulebooks, so that the next start sees what became of the batch.
func (m reactorMesh) Commit(batch reaction.Batch) (uint64, error) {
	return insist(m.term, m.server, fsm.React, batch)
}

func (h host) Rehearse(ctx context.Context, books []reaction.Book, after uint64, limit int) (r schema.Rehearsal, err error) {
	r.From = after + 1
	until := h.replica.Head().LastSeq
	r.Reactions, r.Through, err = reactor.Rehearse(ctx, books, h.root, reactorMesh{server: h.server}, after, until, limit)
	r.Complete = r.Through >= until
	return r, err
}
