package task

// Len counts the tasks.
func (m *Machine) Len() int { return m.tasks.Len() }
