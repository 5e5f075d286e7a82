package task

import (
	"maps"
	"slices"
)

// HeldBy gives the oldest unconfirmed task that keeps a task from starting, or nil.
func (m *Machine) HeldBy(id string) *Task {
	t := m.tasks.Get(id)
	if t == nil || !t.Waiting || !m.held(t) {
		return nil
	}
	return slices.MinFunc(slices.Collect(maps.Values(m.byKey[t.Key].settled)), ByAge)
}

// Unconfirmed lists by age the tasks with a key whose nodes have not confirmed their end.
func (m *Machine) Unconfirmed() []*Task {
	settled := slices.SortedFunc(maps.Values(m.settled), ByAge)
	return slices.DeleteFunc(settled, func(t *Task) bool { return t.Key == "" })
}

// Holds counts the tasks that an unconfirmed one keeps from starting.
func (m *Machine) Holds(t *Task) int { return len(m.byKey[t.Key].waiting) }

// Release takes an admin's word, in place of the node's, that an unconfirmed task has ended.
func (m *Machine) Release(t *Task) { m.end(t, Result{}) }
