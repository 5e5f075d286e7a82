package consensus

import (
	"sync"
	"time"
)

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
