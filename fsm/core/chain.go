package core

import (
	"slices"
	"strings"

	"opsmesh/fsm/event"
)

// Chain is the event that something follows from, and what lies behind that. Tasks, deadlines and events keep it, so
// that a loop of rules, and the people behind an event, are still seen when they pass through them.
type Chain struct {
	Cause uint64 `cbor:"Cause,omitempty"`
	Depth uint64 `cbor:"Depth,omitempty"`
	event.Lineage
}

// Follow makes what comes next a part of the chain, until the function that it returns is called.
func (l *Ledger) Follow(chain Chain) (restore func()) {
	before := l.Origin
	l.Origin.Chain = chain
	return func() { l.Origin = before }
}

// Chain gives the chain for something that outlasts the command and has no envelope, with the principal's people.
func (l *Ledger) Chain() Chain {
	chain := l.Origin.Chain
	people := l.Origin.Others
	if user := l.Origin.User; user != "" && !strings.HasPrefix(user, event.RuleSource) {
		people = append(slices.Clip(people), user)
	}
	chain.Senders = chain.Senders.With(people...)
	return chain
}
