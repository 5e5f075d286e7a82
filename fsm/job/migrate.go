package job

import "opsmesh/fsm/core"

// Adopt gives its envelope to a job that was stored in data folder format 2, which had none.
func (m *Machine) Adopt(jid string, envelope core.Envelope) {
	if j := m.jobs.Get(jid); j != nil && j.Envelope.Owner == (core.Owner{}) {
		j.Envelope = envelope
	}
}
