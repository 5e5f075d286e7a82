package ui

import (
	"fmt"
	"time"
)

// Clock words times for one frame, and learns from that when the frame will be out of date. So nothing ticks
// unless something on the screen would change.
type Clock struct {
	Now  time.Time
	wake time.Time
}

// NewClock starts a frame.
func NewClock(now time.Time) Clock { return Clock{Now: now} }

// Wake is when the frame must be drawn again, or zero.
func (c *Clock) Wake() time.Time { return c.wake }

// Every asks for a new frame at the next multiple of step.
func (c *Clock) Every(step time.Duration) {
	if next := c.Now.Truncate(step).Add(step); c.wake.IsZero() || next.Before(c.wake) {
		c.wake = next
	}
}

const day = 24 * time.Hour

// Ago words a past time roughly.
func (c *Clock) Ago(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	c.Every(time.Minute)
	switch age := c.Now.Sub(t); {
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return fmt.Sprintf("%dm ago", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%dh ago", age/time.Hour)
	default:
		return fmt.Sprintf("%dd ago", age/day)
	}
}

// Stamp words a past time both exactly and roughly.
func (c *Clock) Stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime) + " (" + c.Ago(t) + ")"
}

// Until words the time left, to the second near its end.
func (c *Clock) Until(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	left := max(0, t.Sub(c.Now))
	if left > 3*time.Minute {
		c.Every(time.Minute)
		return span(left.Truncate(time.Minute))
	}
	c.Every(time.Second)
	return span(left)
}

// Took words how long something took, or has taken so far if it has no end.
func (c *Clock) Took(start, end time.Time) string {
	switch took := end.Sub(start); {
	case start.IsZero():
		return ""
	case end.IsZero() && c.Now.Sub(start) > time.Hour:
		return c.Waited(start)
	case end.IsZero():
		c.Every(time.Second)
		return span(max(0, c.Now.Sub(start)))
	case took < time.Second:
		return fmt.Sprintf("%dms", took.Milliseconds())
	case took < 10*time.Second:
		return fmt.Sprintf("%.1fs", took.Seconds())
	default:
		return span(took)
	}
}

// Waited is Took for what may last for days with nothing happening, and is not worth a frame each second.
func (c *Clock) Waited(start time.Time) string {
	c.Every(time.Minute)
	if waited := c.Now.Sub(start).Truncate(time.Minute); waited > 0 {
		return span(waited)
	}
	return "<1m"
}

// span gives the two largest units.
func span(d time.Duration) string {
	units, names := []time.Duration{day, time.Hour, time.Minute, time.Second}, "dhms"
	for i, unit := range units[:3] {
		if rest := d % unit / units[i+1]; d >= unit && rest > 0 {
			return fmt.Sprintf("%d%c%02d%c", d/unit, names[i], rest, names[i+1])
		} else if d >= unit {
			return fmt.Sprintf("%d%c", d/unit, names[i])
		}
	}
	return fmt.Sprintf("%ds", d/time.Second)
}
