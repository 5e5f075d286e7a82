package consensus

import (
	"sync"
	"time"

	"opsmesh/fsm"
)

// smallestJump is how far the clock must be ahead of the time that has passed, to count as having jumped.
const smallestJump = time.Second

// newEntry stamps an entry with room for so many commands. If the clock has jumped, its first command says so.
func (c *Consensus) newEntry(commands int) fsm.Entry {
	clock, steady := c.meshTime().UTC(), c.config.Replica.SteadyTime()
	entry := fsm.Entry{Format: fsm.Format, Time: clock, Commands: make([]fsm.Command, 0, commands)}
	if clock.Sub(steady) >= smallestJump {
		entry.Time, entry.Commands = steady, append(entry.Commands, fsm.JumpClock.With(clock))
	}
	return entry
}

// pace carries the mesh's time on from the latest stamp, by the monotonic clock.
type pace struct {
	mu           sync.Mutex
	stamp, since time.Time
}

// meshTime is this server's clock, unless the mesh is ahead of that, as after a clock that was wrong is set right.
// The mesh's time cannot run backwards, and if it stood still so would every timeout, wait and schedule. It runs a
// tenth slow instead, until the clock has caught up.
func (c *Consensus) meshTime() time.Time {
	latest, p := c.config.Replica.Head().Now, &c.pace
	p.mu.Lock()
	defer p.mu.Unlock()
	carried := p.stamp.Add(time.Since(p.since) / 10 * 9)
	if p.since.IsZero() || latest.After(carried) {
		p.stamp, p.since, carried = latest, time.Now(), latest
	}
	if clock := c.config.Clock(); clock.After(carried) {
		return clock
	}
	return carried
}
