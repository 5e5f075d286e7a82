package core

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/btree"
)

// TopicDeadline is touched when the earliest deadline may have come nearer.
const TopicDeadline Topic = "deadline"

// Deadlines holds every timeout and wait, so that the leader can sleep until the earliest.
type Deadlines struct {
	ledger   *Ledger
	table    *Table[deadline]
	byTime   *btree.BTreeG[deadline]
	handlers map[string]Alarm
}

type deadline struct {
	At   time.Time `cbor:"At"`
	Kind string    `cbor:"Kind"`
	ID   string    `cbor:"ID"`
	Chain
}

func (d deadline) key() string { return d.Kind + "/" + d.ID }

// Alarm is one kind of deadline.
type Alarm struct {
	deadlines *Deadlines
	kind      string
	due       func(id string)
	punctual  bool
}

func newDeadlines(ledger *Ledger) *Deadlines {
	d := &Deadlines{ledger: ledger, table: NewTable[deadline](ledger, "deadlines"), handlers: map[string]Alarm{}}
	d.byTime = btree.NewG(16, func(a, b deadline) bool {
		return cmp.Or(a.At.Compare(b.At), strings.Compare(a.Kind, b.Kind), strings.Compare(a.ID, b.ID)) < 0
	})
	ledger.OnLoad(func() {
		for _, stored := range d.table.Unordered() {
			d.byTime.ReplaceOrInsert(*stored)
		}
	})
	return d
}

// Alarm registers a kind of deadline and what to do when one is due.
func (d *Deadlines) Alarm(kind string, due func(id string)) Alarm {
	d.handlers[kind] = Alarm{deadlines: d, kind: kind, due: due}
	return d.handlers[kind]
}

// Set replaces the deadline of id.
func (a Alarm) Set(id string, at time.Time) {
	a.Clear(id)
	d, added := a.deadlines, deadline{At: at, Kind: a.kind, ID: id, Chain: a.deadlines.ledger.Chain()}
	if next, exists := d.Next(); !exists || at.Before(next) {
		d.ledger.Touch(TopicDeadline)
	}
	d.table.Put(added.key(), &added)
	d.byTime.ReplaceOrInsert(added)
}

// Clear removes the deadline of id, if it has one.
func (a Alarm) Clear(id string) {
	if old := a.deadlines.table.Get(deadline{Kind: a.kind, ID: id}.key()); old != nil {
		a.deadlines.byTime.Delete(*old)
		a.deadlines.table.Delete(old.key())
	}
}

// Next returns the earliest deadline.
func (d *Deadlines) Next() (time.Time, bool) {
	earliest, ok := d.byTime.Min()
	return earliest.At, ok
}

// Fire handles the deadlines that are due, earliest first. It has a budget of its own, so that other commands cannot
// starve them, and leaves the rest to the next tick.
func (d *Deadlines) Fire() {
	d.ledger.spent = 0
	for !d.ledger.Exhausted() {
		earliest, exists := d.byTime.Min()
		if !exists || earliest.At.After(d.ledger.Now()) {
			return
		}
		d.ring(earliest)
		d.ledger.Spend(1)
		d.ledger.Settle()
	}
}

func (d *Deadlines) ring(due deadline) {
	defer d.ledger.Follow(due.Chain)()
	alarm := d.handlers[due.Kind]
	alarm.Clear(due.ID)
	alarm.due(due.ID)
}

// Postpone moves every deadline that falls before until to until, but for the punctual kinds.
func (d *Deadlines) Postpone(until time.Time) {
	var early []deadline
	d.byTime.AscendLessThan(deadline{At: until}, func(due deadline) bool {
		if !d.handlers[due.Kind].punctual {
			early = append(early, due)
		}
		return true
	})
	for _, due := range early {
		restore := d.ledger.Follow(due.Chain)
		d.handlers[due.Kind].Set(due.ID, until)
		restore()
	}
}

// Punctual marks a kind of deadline that waits for nobody's answer, and so is not postponed after an outage.
func (a Alarm) Punctual() Alarm {
	a.punctual = true
	a.deadlines.handlers[a.kind] = a
	return a
}
