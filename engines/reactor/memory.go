package reactor

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/btree"

	"opsmesh/fsm/core"
	"opsmesh/fsm/reaction"
)

// Limits on what one rule remembers: its throttle's groups or its partial matches, and the events that they hold.
const (
	maxNotes     = 10_000
	maxNoteBytes = 64 << 20
)

type noteKind int

const (
	partial   noteKind = iota // some of the events of all or not_all
	window                    // a throttle's group; an event that it holds fires at its end
	gathering                 // the first event of a group of once_after
	recheck                   // how often in a row an address was sent back
)

// note is something that a rule remembers until a time.
type note struct {
	Key   string    `cbor:"Key"`
	Rule  string    `cbor:"Rule"`
	Kind  noteKind  `cbor:"Kind"`
	Until time.Time `cbor:"Until"`
	Count int       `cbor:"Count"`
	Hits  []hit     `cbor:"Hits"`

	rule *rule
	size int
}

// shelf is the notes of one rule.
type shelf struct {
	count, bytes int
	// open is the partial matches and the gathering groups, oldest first.
	open []*note
}

// memory holds the notes, and knows which of them the state machine has yet to see.
type memory struct {
	notes   map[string]*note
	shelves map[*rule]*shelf
	byTime  *btree.BTreeG[deadline]
	dirty   map[string]bool
}

type deadline struct {
	at  time.Time
	key string
}

// recall drops the notes of rules that an edit has removed, or whose conditions it has renamed.
func recall(books []*book, remembered map[string][]byte, keys Keys) *memory {
	m := &memory{notes: map[string]*note{}, shelves: map[*rule]*shelf{}, dirty: map[string]bool{}}
	m.byTime = btree.NewG(16, func(a, b deadline) bool { return cmp.Or(a.at.Compare(b.at), strings.Compare(a.key, b.key)) < 0 })
	rules := map[string]*rule{}
	for _, b := range books {
		for _, r := range b.rules {
			rules[reaction.MemoryPrefix(b.Name)+r.Name], m.shelves[r] = r, &shelf{}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(remembered)) {
		n, _ := core.Decode[note](remembered[key]) // then it is of no rule
		r := rules[reaction.MemoryPrefix(segment(key, 0))+n.Rule]
		if m.dirty[key] = true; r == nil || (n.Kind == partial && !r.expects(n.Hits)) {
			continue
		}
		for i := range n.Hits {
			n.Hits[i].trigger = newTrigger(n.Hits[i].Event, keys)
		}
		m.put(r, &n)
		delete(m.dirty, key)
	}
	return m
}

func (r *rule) expects(hits []hit) bool {
	return r.Condition.Joins() && len(hits) < len(r.names) && !slices.ContainsFunc(hits, func(h hit) bool { return !slices.Contains(r.names, h.Name) })
}

// hasRoom reports whether a rule can remember so many more notes and bytes.
func (m *memory) hasRoom(r *rule, notes, bytes int) bool {
	s := m.shelves[r]
	return (notes == 0 || s.count+notes <= maxNotes) && (bytes <= 0 || s.bytes+bytes <= maxNoteBytes)
}

// put stores a note, or notes a change to the events or the count of a stored one.
func (m *memory) put(r *rule, n *note) {
	s := m.shelves[r]
	if old := m.notes[n.Key]; old != n {
		if old != nil {
			m.remove(old)
		}
		n.Rule, n.rule, n.size, m.notes[n.Key] = r.Name, r, 0, n
		m.byTime.ReplaceOrInsert(deadline{n.Until, n.Key})
		if s.count++; n.Kind == partial || n.Kind == gathering {
			s.open = append(s.open, n)
		}
	}
	s.bytes, n.size = s.bytes-n.size, 0
	for _, h := range n.Hits {
		n.size += len(h.Event.Data)
	}
	s.bytes, m.dirty[n.Key] = s.bytes+n.size, true
}

func (m *memory) remove(n *note) {
	s := m.shelves[n.rule]
	if i := slices.Index(s.open, n); i == 0 {
		s.open[0], s.open = nil, s.open[1:]
	} else if i > 0 {
		s.open = slices.Delete(s.open, i, i+1)
	}
	s.count, s.bytes, m.dirty[n.Key] = s.count-1, s.bytes-n.size, true
	delete(m.notes, n.Key)
	m.byTime.Delete(deadline{n.Until, n.Key})
}

func (m *memory) drain() map[string][]byte {
	changes := make(map[string][]byte, len(m.dirty))
	for key := range m.dirty {
		if changes[key] = nil; m.notes[key] != nil {
			changes[key] = core.Encode(m.notes[key])
		}
	}
	clear(m.dirty)
	return changes
}
