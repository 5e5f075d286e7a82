package workflow

// Interrupt cancels every top run that would go on without a decision, and returns them as they were.
func (m *Machine) Interrupt() (interrupted []Summary) {
	var runs []*run
	// All are halted before any ends, since the end of one begins the next in its queue.
	for _, r := range m.runs.Sorted() {
		if r.Summary.Parent == "" && r.Summary.State != RunWaiting {
			interrupted, runs = append(interrupted, r.Summary), append(runs, r)
			m.halt(r, halt{State: RunCanceled, Reason: "interrupted by a restore or recovery", Kills: true})
		}
	}
	for _, r := range runs {
		m.advance(r)
	}
	return interrupted
}
