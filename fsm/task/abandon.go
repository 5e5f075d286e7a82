package task

import "slices"

// Abandon gives up on every task, whose node may since have done it and forgotten it. A call that is still running
// is left to finish, and any other work is told to stop.
func (m *Machine) Abandon(reason string) {
	var all []*Task
	for _, t := range m.tasks.Unordered() {
		all = append(all, t)
	}
	slices.SortFunc(all, ByAge)
	for _, t := range all {
		switch lost := unconfirmed(Lost, reason); {
		case m.tasks.Get(t.ID) == nil || t.Settled:
		case t.Work.Call != nil:
			m.leave(t, lost)
		default:
			m.settle(t, lost, true)
		}
	}
}
