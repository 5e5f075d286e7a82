package reactor

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/reaction"
	"opsmesh/fsm/watch"
)

const defaultEventsTTL = 2 * time.Hour

// key names one of a rule's notes. It is a hash because a group's values may be long, or secret.
func (r *rule) key(parts ...any) string {
	hash := sha256.Sum256(core.JSON(append(parts, r.Name)))
	return fmt.Sprintf("%s%x", reaction.MemoryPrefix(r.book.Name), hash[:16])
}

// fits reports whether the rule can remember what an event adds, and declines the event if it cannot.
func (m *Matcher) fits(r *rule, h hit, notes, bytes int) bool {
	room := m.memory.hasRoom(r, notes, bytes)
	if !room {
		m.decline(r, h, reaction.Failed, fmt.Sprintf("the rule is at its limit of %d groups or partial matches, or %d MiB of them", maxNotes, maxNoteBytes>>20))
	}
	return room
}

// remember starts a note, and reports whether there was room for it.
func (m *Matcher) remember(r *rule, h hit, n *note) bool {
	if !m.fits(r, h, 1, len(h.Event.Data)) {
		return false
	}
	m.memory.put(r, n)
	return true
}

// join adds an event to the oldest partial match that it fits, or starts one with it under the condition entry,
// which holds for it alone. It reports whether that completed a match.
func (m *Matcher) join(r *rule, h hit, entry int) bool {
	if entry < 0 && !r.correlates {
		return false
	}
	for _, n := range m.memory.shelves[r].open {
		if h.Name = m.vacancy(r, n, h); h.Name == "" {
			continue
		}
		if len(n.Hits)+1 < len(r.names) {
			if m.fits(r, h, 0, len(h.Event.Data)) {
				n.Hits = append(n.Hits, h)
				m.memory.put(r, n)
			}
			return false
		}
		if m.memory.remove(n); r.Condition.NotAll == nil {
			m.fire(r, append(n.Hits, h), h.trigger.happened())
		}
		return r.Condition.NotAll == nil
	}
	if entry >= 0 {
		h.Name = r.names[entry]
		lifetime := cmp.Or(time.Duration(r.Condition.Timeout), time.Duration(r.book.DefaultEventsTTL), defaultEventsTTL)
		// The number comes first, so that the next leader recalls the notes in order.
		key := fmt.Sprintf("%s%020d/%s", reaction.MemoryPrefix(r.book.Name), h.Event.Seq, r.Name)
		m.remember(r, h, &note{Key: key, Kind: partial, Until: h.Event.Time.Add(lifetime), Hits: []hit{h}})
	}
	return false
}

// vacancy names the first condition that a partial match still lacks and that the event meets.
func (m *Matcher) vacancy(r *rule, n *note, h hit) string {
	if n.Kind != partial || slices.ContainsFunc(n.Hits, func(other hit) bool { return other.scope() != "" && h.scope() != "" && other.scope() != h.scope() }) {
		return ""
	}
	if r.correlates {
		m.scope["events"] = named(n.Hits, opened)
	}
	for i, name := range r.names {
		if !slices.ContainsFunc(n.Hits, func(other hit) bool { return other.Name == name }) && m.holds(r.conditions[i]) {
			return name
		}
	}
	return ""
}

func named(hits []hit, f form) map[string]any {
	events := make(map[string]any, len(hits))
	for _, h := range hits {
		events[h.Name] = h.seen(f)
	}
	return events
}

// group keeps the keys of the metadata apart, or a change to one could hide the last change to another.
func (m *Matcher) group(r *rule, h hit) string {
	parts := []any{h.scope()}
	if strings.HasPrefix(h.Event.Tag, watch.MetadataPrefix) && r.Throttle.Within > 0 {
		parts = append(parts, h.Event.Tag)
	}
	for _, path := range r.groupBy {
		value, _ := path.Lookup(m.scope) // the events that lack it are one group
		parts = append(parts, value)
	}
	return r.key(parts...)
}

func (m *Matcher) throttle(r *rule, h hit) {
	t := r.Throttle
	if t == nil {
		m.fire(r, []hit{h}, h.trigger.happened())
		return
	}
	key := m.group(r, h)
	n := m.memory.notes[key]
	if n == nil {
		n = &note{Key: key, Kind: window, Until: h.Event.Time.Add(time.Duration(t.OnceWithin + t.OnceAfter + t.Within + t.AccumulateWithin))}
		if t.OnceAfter > 0 {
			n.Kind, n.Hits = gathering, []hit{h}
			if i := slices.IndexFunc(m.memory.shelves[r].open, n.gathersWith); i >= 0 {
				n.Until = m.memory.shelves[r].open[i].Until
			}
		}
		if !m.remember(r, h, n) {
			return
		}
		if t.OnceWithin+t.Within > 0 {
			m.fire(r, []hit{h}, h.trigger.happened())
		}
	} else if t.Within > 0 && m.fits(r, h, 0, len(h.Event.Data)-n.size) {
		n.Hits = []hit{h}
		m.memory.put(r, n)
	}
	if t.AccumulateWithin > 0 {
		n.Count++
		if m.memory.put(r, n); n.Count >= t.Threshold {
			m.memory.remove(n)
			m.fire(r, []hit{h}, h.trigger.happened())
		}
	}
}

func (n *note) gathersWith(other *note) bool {
	return other.Kind == gathering && other.Hits[0].scope() == n.Hits[0].scope()
}

// Next is when the earliest timeout or throttle ends.
func (m *Matcher) Next() (time.Time, bool) {
	earliest, ok := m.memory.byTime.Min()
	return earliest.at, ok
}

// Pass ends the timeouts and throttles that are due. Every event before that time must have been taken.
func (m *Matcher) Pass(until time.Time) {
	for earliest, ok := m.memory.byTime.Min(); ok && !earliest.at.After(until); earliest, ok = m.memory.byTime.Min() {
		n := m.memory.notes[earliest.key]
		m.memory.remove(n)
		m.work.renew()
		switch r := n.rule; {
		case n.Kind == gathering:
			m.fire(r, m.gathered(n), n.Until)
		case n.Kind == partial && r.Condition.NotAll != nil:
			m.fire(r, n.Hits, n.Until)
		case n.Kind == window && n.Hits != nil:
			m.fire(r, n.Hits, n.Until)
			if r.Throttle != nil && r.Throttle.Within > 0 {
				m.memory.put(r, &note{Key: n.Key, Kind: window, Until: n.Until.Add(time.Duration(r.Throttle.Within))})
			}
		}
	}
}

// gathered takes the first event of every group in a note's window.
func (m *Matcher) gathered(n *note) []hit {
	hits := n.Hits
	for _, other := range slices.Clone(m.memory.shelves[n.rule].open) {
		if n.gathersWith(other) {
			m.memory.remove(other)
			hits = append(hits, other.Hits...)
		}
	}
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Compare(a.Event.Seq, b.Event.Seq) })
	for i := range hits {
		hits[i].Name = "m_" + strconv.Itoa(i)
	}
	return hits
}
