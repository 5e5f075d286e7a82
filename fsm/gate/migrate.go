package gate

import "opsmesh/fsm/core"

// Adopt gives its envelope to a gate that was stored in data folder format 2, which had none.
func (m *Machine) Adopt(id string, envelope core.Envelope) {
	if g := m.gates.Get(core.IDKey(id)); g != nil && g.Envelope.Owner == (core.Owner{}) {
		g.Envelope = envelope
	}
}
