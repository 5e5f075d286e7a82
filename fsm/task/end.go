package task

import (
	"fmt"
	"slices"

	"opsmesh/fsm/roster"
)

// Cancel asks the node to stop a task. The owner hears of the end later, never during this call.
func (m *Machine) Cancel(id string) {
	t := m.tasks.Get(id)
	if t == nil || t.Canceled || t.Settled {
		return
	}
	m.change(t, func() { t.Canceled = true })
	wait := stopGrace
	if t.Waiting || !m.alive(t.Node) {
		wait = 0
	}
	m.overdue.Set(id, m.ledger.Now().Add(wait))
}

func unconfirmed(ending Ending, reason string) Result {
	result := Failure(ending, reason)
	result.Unconfirmed = true
	return result
}

func (m *Machine) giveUp(id string) {
	t := m.tasks.Get(id)
	late := unconfirmed(Unreachable, t.Node+" did not answer in time")
	switch node, _ := m.nodes.Get(t.Node); {
	case t.Waiting && t.Canceled:
		m.end(t, Failure(Canceled, "canceled before it started"))
	case t.Waiting && node.State == roster.Alive && !node.Since.After(t.StartBy):
		// The node came back in time, and the task waits for its turn.
	case t.Waiting:
		m.end(t, late)
	case t.Canceled:
		reason := t.Node + " has not confirmed the stop, and is told again when it returns"
		m.settle(t, unconfirmed(Canceled, reason), true)
	case t.Started.IsZero():
		m.leave(t, late)
	default:
		reason := fmt.Sprintf("%s gave no result within the timeout of %s", t.Node, t.Timeout)
		m.settle(t, unconfirmed(TimedOut, reason), true)
	}
}

// leave gives up on a task, and lets the work go on: killing an upgrade half way is worse than not knowing
// how it ended.
func (m *Machine) leave(t *Task, result Result) {
	if t.Key == "" {
		m.end(t, result)
	} else {
		m.settle(t, result, false)
	}
}

func (m *Machine) settle(t *Task, result Result, stop bool) {
	if _, member := m.nodes.Get(t.Node); !member {
		m.end(t, result)
		return
	}
	defer m.ledger.Follow(t.Chain)()
	m.change(t, func() { t.Canceled, t.Settled, t.Waiting, t.Work = t.Canceled || stop, true, false, Work{} })
	m.overdue.Clear(t.ID)
	m.offer(t.Node, true)
	m.handlers[t.Owner.Kind].Ended(t, result)
}

func (m *Machine) end(t *Task, result Result) {
	defer m.ledger.Follow(t.Chain)()
	m.tasks.Delete(t.ID)
	freed := m.unindex(t)
	m.overdue.Clear(t.ID)
	m.ledger.Touch(roster.Topic(t.Node))
	for _, node := range append(freed, t.Node) {
		m.offer(node, true)
	}
	if !t.Settled {
		m.handlers[t.Owner.Kind].Ended(t, result)
	}
}

func (m *Machine) nodeChanged(name string) {
	node, member := m.nodes.Get(name)
	switch {
	case !member:
		m.absence.Clear(name)
		m.each(name, func(t *Task) { m.end(t, unconfirmed(Lost, name+" was removed from the mesh")) })
	case node.State == roster.Alive:
		m.absence.Clear(name)
		m.offer(name, false)
	case len(m.of(name).all) > 0:
		m.absence.Set(name, node.Since.Add(LostAfter))
		m.each(name, func(t *Task) {
			if t.Waiting && !t.Canceled {
				m.startBy(t, node.Since)
			}
		})
	}
}

// loseStarted spares a task with a timeout, such as a reboot, which has all of that time.
func (m *Machine) loseStarted(node string) {
	reason := fmt.Sprintf("%s has been away for %s; the work may still be running there", node, LostAfter)
	m.each(node, func(t *Task) {
		if !t.Started.IsZero() && !t.Canceled && !t.Settled && t.Timeout == 0 {
			m.leave(t, unconfirmed(Lost, reason))
		}
	})
}

// each visits a node's tasks by age, and skips those that end on the way.
func (m *Machine) each(node string, visit func(*Task)) {
	for _, t := range slices.SortedFunc(m.OnNode(node), ByAge) {
		if m.tasks.Get(t.ID) != nil {
			visit(t)
		}
	}
}
