package core

import (
	"math"
	"time"
)

// A log entry's budget is counted in units of about the cost of one small event, and not in time, so that every
// replica stops at the same place.
const (
	entryBudget  = 1500
	bytesPerUnit = 2048
)

// Spend charges work to the budget of the current log entry. Events charge themselves.
func (l *Ledger) Spend(units int) { l.spent += units }

// SpendBytes charges for data that is copied or encoded.
func (l *Ledger) SpendBytes(size int) { l.spent += size / bytesPerUnit }

// Exhausted reports whether long work must pause, so that other writes get their turn. It goes on from an alarm
// that it sets to now.
func (l *Ledger) Exhausted() bool { return l.spent >= entryBudget }

// LiftBudget lets the rest of the entry finish all its work, for when no tick will follow.
func (l *Ledger) LiftBudget() { l.spent = math.MinInt }

// SetEarliest is Set, unless id already has a deadline that is no later. Work that pauses again and again thereby
// keeps its place in line.
func (a Alarm) SetEarliest(id string, at time.Time) {
	if old := a.deadlines.table.Get(deadline{Kind: a.kind, ID: id}.key()); old == nil || old.At.After(at) {
		a.Set(id, at)
	}
}
