package schedule

import "opsmesh/fsm/spec"

// StartFromNow has every schedule forget the occurrences that lie behind, which may have fired already.
func (m *Machine) StartFromNow() {
	for name, status := range m.statuses.Sorted() {
		resource, _ := m.catalog.Get(spec.KindSchedule, name) // a status lives as long as its schedule
		m.tasks.Cancel(status.Task)
		m.due.Clear(name)
		status.Problem = ""
		m.seek(status, resource.Schedule, m.ledger.Now())
	}
}
