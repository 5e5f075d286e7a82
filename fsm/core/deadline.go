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
	for !d.ledger.Exhausted() && d.visitEarliest(d.ledger.Now(), Alarm.ring) {
		d.ledger.Spend(1)
		d.ledger.Settle()
	}
}

func (a Alarm) ring(id string) {
	a.Clear(id)
	a.due(id)
}

// Postpone moves every deadline that falls before until to until.
func (d *Deadlines) Postpone(until time.Time) {
	for moved := true; moved; {
		moved = d.visitEarliest(until.Add(-1), func(alarm Alarm, id string) { alarm.Set(id, until) })
	}
}

// visitEarliest visits the earliest deadline unless it is after limit, and reports whether it did.
func (d *Deadlines) visitEarliest(limit time.Time, visit func(alarm Alarm, id string)) bool {
	earliest, exists := d.byTime.Min()
	if !exists || earliest.At.After(limit) {
		return false
	}
	defer d.ledger.Follow(earliest.Chain)()
	visit(d.handlers[earliest.Kind], earliest.ID)
	return true
}
