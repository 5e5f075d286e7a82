package reactor

import (
	"cmp"
	"context"
	"time"

	"opsmesh/fsm/cursor"
	"opsmesh/fsm/event"
	"opsmesh/fsm/reaction"
)

// settleAfter spares a busy bus a commit for each batch of events that matched nothing.
const settleAfter = 250 * time.Millisecond

// Mesh is what the reactor needs of the leader.
type Mesh interface {
	// Events returns some of the wanted events after seq, still sealed, and the number up to which it has looked.
	Events(seq uint64, wanted func(tag string) bool) ([]event.Event, uint64, error)
	// Holds reports whether the cursor still has this version, which changes with every rulebook.
	Holds(version uint64) bool
	// Await returns once there is an event after seq, or ctx has ended.
	Await(ctx context.Context, seq uint64)
	// Commit returns the cursor's new version.
	Commit(reaction.Batch) (uint64, error)
}

// Run follows the bus until ctx ends, a rulebook changes or a batch is in doubt. The next run needs a new matcher,
// and is given the number that this one returns: nothing is left to do up to there, even if the cursor is behind,
// so an edit does not reach back to events that the old rules let pass.
func (m *Matcher) Run(ctx context.Context, mesh Mesh, place cursor.Cursor, done uint64) (uint64, error) {
	m.work.ctx = ctx
	var unsettled time.Time // since when the cursor has been behind
	for seq := max(done, place.Seq); ctx.Err() == nil; done = seq {
		now := time.Now()
		events, through, err := mesh.Events(seq, m.Wants)
		if err != nil || !mesh.Holds(place.Version) {
			return done, err
		}
		idle := through == seq
		if seq = m.takeSome(events, through, now); idle {
			m.Pass(now)
		}
		if m.work.interrupted { // the next run takes these events again
			return done, nil
		}
		if unsettled.IsZero() && seq > place.Seq {
			unsettled = now
		}
		batch := m.Drain()
		if len(batch.Reactions)+len(batch.Memory) > 0 || (!unsettled.IsZero() && now.Sub(unsettled) >= settleAfter) {
			batch.Version, batch.Seq = place.Version, seq
			if place.Version, err = mesh.Commit(batch); err != nil {
				return done, err
			}
			place.Seq, unsettled = seq, time.Time{}
		}
		if idle {
			m.await(ctx, mesh, seq, unsettled)
		}
	}
	return done, nil
}

// takeSome stops at a full batch, and returns the number up to which all is taken.
func (m *Matcher) takeSome(events []event.Event, through uint64, now time.Time) uint64 {
	for _, e := range events {
		if m.Take(e, now); m.Full() || m.work.interrupted {
			return e.Seq
		}
	}
	return through
}

func (m *Matcher) await(ctx context.Context, mesh Mesh, seq uint64, unsettled time.Time) {
	wake, timed := m.Next()
	if settle := unsettled.Add(settleAfter); !unsettled.IsZero() && (!timed || settle.Before(wake)) {
		wake, timed = settle, true
	}
	if timed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, wake)
		defer cancel()
	}
	mesh.Await(ctx, seq)
}

// Rehearse says what rulebooks would have done with the stored events after seq, had each been taken as it came.
// It stops at the limit, and returns the number up to which it has looked.
func Rehearse(ctx context.Context, books []reaction.Book, keys Keys, mesh Mesh, seq, until uint64, limit int) ([]reaction.Reaction, uint64, error) {
	m := NewMatcher(books, nil, keys, func(string, string, uint64) bool { return true })
	m.work.ctx = ctx
	for seq < until {
		events, through, err := mesh.Events(seq, m.Wants)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, seq, err
		}
		for _, e := range events {
			if m.Take(e, e.Time); len(m.reactions) >= limit || m.bytes > maxNoteBytes || ctx.Err() != nil {
				return m.reactions, e.Seq, ctx.Err()
			}
		}
		seq = through
	}
	m.Pass(time.Now())
	return m.reactions, seq, nil
}
