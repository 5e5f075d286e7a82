package reactor

import (
	"context"

	"opsmesh/fsm/budget"
	"opsmesh/fsm/condition"
	"opsmesh/fsm/reaction"
)

// work bounds what conditions and templates may cost. Each rulebook has one budget for an event, or for a timeout.
type work struct {
	ctx    context.Context
	budget budget.Budget
	// trouble is why a condition of the rule at hand could not be tried.
	trouble error
	// interrupted says that an evaluation was canceled, so that what has been decided must not be committed.
	interrupted bool
}

func (w *work) renew() { w.budget = *budget.New(w.ctx) }

// failed notes a failure, which may be due to nothing but a cancellation.
func (w *work) failed() { w.interrupted = w.ctx.Err() != nil }

// holds tries a condition on the event in the scope. After one has failed, no other of the same rule holds.
func (m *Matcher) holds(c *condition.Condition) (holds bool) {
	if m.work.trouble == nil {
		holds, m.work.trouble = c.Holds(&m.work.budget, m.scope)
	}
	return holds
}

// firstMet finds the first of a rule's conditions that holds, or gives -1.
func (m *Matcher) firstMet(r *rule) int {
	for i, c := range r.conditions {
		if m.holds(c) {
			return i
		}
	}
	return -1
}

// reportTrouble fails a rule whose condition could not be tried, and reports whether that leaves nothing for the
// rules after it. An event that may not fire a rule cannot fail one either.
func (m *Matcher) reportTrouble(r *rule, h hit, outcome reaction.Outcome) (spent bool) {
	trouble := m.work.trouble
	if trouble == nil {
		return false
	}
	m.work.trouble = nil
	m.work.failed()
	if outcome == reaction.Fired {
		m.decline(r, h, reaction.Failed, "condition: "+trouble.Error())
	}
	return m.work.budget.Spent()
}
