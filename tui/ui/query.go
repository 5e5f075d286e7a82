package ui

import (
	"context"
	"time"

	"opsmesh/mesh/client"
	"opsmesh/tui/live"
	"opsmesh/tui/text"
)

const (
	// queryGap spaces the reads of something that changes all the time.
	queryGap = 100 * time.Millisecond
	retryGap = time.Second
)

// Query is an answer from the mesh that is asked for again whenever an event says that it has changed.
type Query[T any] struct {
	Value T
	// Loaded stays true when a later read fails.
	Loaded bool
	Err    error
	// Tags are the prefixes of the events that outdate the answer.
	Tags []string

	env         *Env
	read        func(context.Context) (T, error)
	mark        live.Mark
	asked       time.Time
	fresh, busy bool
}

// NewQuery reads nothing until Sync. read runs off the loop.
func NewQuery[T any](env *Env, read func(context.Context) (T, error), tags ...string) *Query[T] {
	return &Query[T]{env: env, read: read, Tags: tags}
}

// Outdate has the next Sync read again.
func (q *Query[T]) Outdate() { q.fresh = false }

// Sync starts a read if one is due. At most one is under way.
func (q *Query[T]) Sync() {
	q.fresh = q.fresh && !q.env.Since(q.mark, q.Tags...)
	if q.mark = q.env.Mark(); q.fresh || q.busy || (q.Err != nil && q.env.Link.Broken != nil) {
		return
	}
	due := q.asked.Add(queryGap)
	if q.Err != nil {
		due = q.asked.Add(retryGap)
	}
	q.fresh, q.busy = true, true
	Go(q.env, func(ctx context.Context) (T, error) {
		time.Sleep(time.Until(due))
		return q.read(ctx)
	}, func(value T, err error) {
		if q.busy, q.Err, q.asked = false, err, time.Now(); err == nil {
			q.Value, q.Loaded = value, true
		} else if client.Refused(err) {
			q.Loaded = false
		} else {
			q.fresh = false
		}
	})
}

// Excuse is what to show while there is no answer.
func (q *Query[T]) Excuse() string {
	if q.Err != nil {
		return q.Err.Error()
	}
	return "Loading…"
}

// Lines shows the answer with draw, or else the excuse.
func (q *Query[T]) Lines(draw func(T) []text.Line) []text.Line {
	if !q.Loaded {
		return text.Muted.Lines(q.Excuse())
	}
	return draw(q.Value)
}
