package consensus

import (
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/mesh/port"
	"opsmesh/mesh/replica"
)

// keepDeadlines sleeps until the earliest deadline, so that an idle mesh writes nothing.
func (c *Consensus) keepDeadlines(l *leadership) {
	changes := c.config.Replica.Watch(core.TopicDeadline)
	defer changes.Close()
	for l.ctx.Err() == nil {
		next, set := replica.Lookup(c.config.Replica, (*fsm.State).NextDeadline)
		var due <-chan time.Time
		if set {
			wait := next.Sub(c.meshTime())
			if wait <= 0 {
				if _, err := l.propose(l.ctx, fsm.Tick.With(fsm.None{})); err != nil {
					port.Pause(l.ctx, 20*time.Millisecond)
				}
				continue
			}
			due = time.After(min(wait, time.Second)) // the clock may be set forward meanwhile
		}
		select {
		case <-due:
		case <-changes.C:
		case <-l.ctx.Done():
		}
	}
}
