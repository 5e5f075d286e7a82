package workflow

import (
	"cmp"
	"strings"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
)

// A run that was stored in data folder format 2 has its plan in its own setup, and no envelope.

func (m *Machine) frozenOf(r *run, setup *Setup) *Frozen {
	switch {
	case setup.PlanID != "":
		return m.plans.Get(setup.PlanID)
	case r.Summary.Parent != "":
		return m.run(r.Summary.Parent).frozen
	}
	return thaw(setup.Plan, Pins{})
}

// Adopt gives its envelope to a run that has none.
func (m *Machine) Adopt(id string, envelope core.Envelope) {
	if r := m.run(id); r != nil && r.Envelope.Owner == (core.Owner{}) {
		r.Envelope = envelope
	}
}

func (r *run) adoptStarter() {
	r.Envelope.Principal.User = cmp.Or(r.Envelope.Principal.User, r.Summary.StartedBy)
}

func (m *Machine) adoptWork(r *run) {
	r.adoptStarter()
	for i := range r.graph.steps {
		v, envelope := &r.graph.steps[i], r.Envelope
		if v.progress.State == StepPending && v.progress.Bypassed {
			r.adoptSkip(v.name, v.progress)
		}
		if !v.progress.State.active() {
			continue
		}
		envelope.Owner = stepOwner(r, v)
		m.peers.Jobs.Adopt(v.progress.JID, envelope)
		m.peers.Gates.Adopt(v.progress.Gate, envelope)
		if step := v.spec.ValidateIPs; step != nil {
			m.peers.Addresses.AdoptBatch(envelope, step.Validation)
		}
		m.Adopt(v.progress.Child, envelope)
	}
}

// adoptQueued finds the parts of a queued rollout that were skipped, which format 2 noted in their progress.
func (m *Machine) adoptQueued(r *run) {
	r.adoptStarter()
	if r.setup.PlanID != "" || r.Summary.Kind != spec.KindRollout {
		return
	}
	for name := range r.workflow.Steps {
		if progress := m.progress.Get(r.Summary.ID + "/" + name); progress != nil && progress.Bypassed {
			r.adoptSkip(name, *progress)
		}
	}
}

func (r *run) adoptSkip(step string, progress Progress) {
	r.Skips = with(r.Skips, step, strings.TrimPrefix(progress.Reason, "skipped by "))
}
