// Package beacon watches a node, and reports when something changes or recovers.
package beacon

import (
	"cmp"
	"context"
	"time"

	"opsmesh/fsm/spec"
	"opsmesh/fsm/watch"
)

// Default intervals, for what is cheap to look at and for what is not.
const (
	briskInterval  = time.Second
	steadyInterval = 5 * time.Second
)

// Run keeps a beacon until ctx ends.
func Run(ctx context.Context, node string, b *spec.Beacon, out watch.Outlet) {
	interval, look := steadyInterval, levels{node: node, gauges: gaugesOf(b), out: out}.look
	switch {
	case b.Inotify != nil:
		interval, look = briskInterval, func(ctx context.Context) error { return watchFiles(ctx, node, b.Inotify, out) }
	case b.Log != nil:
		follower := newFollower(node, b.Log, out)
		defer follower.close()
		interval, look = briskInterval, follower.look
	}
	for live := true; live; live = out.Pause(ctx, cmp.Or(time.Duration(b.Interval), interval)) {
		if err := look(ctx); ctx.Err() == nil {
			out.Health(err)
		}
	}
}
