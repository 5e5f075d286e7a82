package workflow

import (
	"maps"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
)

// createChild makes a nested run. It stores only the answers to its survey, and sees all else through its parent.
func (m *Machine) createChild(r *run, v *vertex, progress *Progress) (err error) {
	child := r.frozen.Plan.Nested[v.spec.Workflow]
	setup := &Setup{
		Top: r.setup.Top, Inventory: child.InventoryWithin(v.spec, r.setup.Inventory),
		GivenBy: r.setup.givenBy(r.Summary), Carry: r.setup.Carry.within(v.name),
	}
	// An artifact answers a question that nothing else does, rather than lose to its default.
	answers := r.scope(v).pick(child.Survey.Variables()...)
	if err := setup.take(child, answers, spec.Launcher{Admin: true}); err != nil {
		return err
	}
	summary := Summary{StartedBy: r.Summary.StartedBy, Parent: r.Summary.ID, ParentStep: v.name}
	nested, err := m.create(m.ledger.Envelope(stepOwner(r, v)), r.frozen, child, setup, summary)
	if err == nil {
		progress.Child = nested.Summary.ID
	}
	return err
}

// mirror shows a step as waiting while only gates hold its nested run.
func (m *Machine) mirror(child *run) {
	if child.parent == nil {
		return
	}
	if progress := child.parentStep.progress; progress.State != StepState(child.Summary.State) {
		progress.State = StepState(child.Summary.State)
		m.record(child.parent, child.parentStep, progress)
		m.advance(child.parent)
	}
}

// childEnd words the end of a nested run for its step, which fails if a gate in the run did not pass.
func childEnd(end core.End) core.End {
	if end.Outcome != core.Succeeded {
		end.Reason = "run " + end.ID + " ended as " + string(end.Outcome) + ": " + end.Reason
	}
	if end.Refused && end.Outcome != core.Canceled {
		end.Outcome = core.Failed
	}
	return end
}

// products gives the artifacts that a nested run hands back. A gate's decision is only for the steps behind it.
func (r *run) products() (made param.Vars, sealedBy string) {
	if r.graph == nil {
		return nil, ""
	}
	made = param.Vars{}
	var secrets secrecy
	for i := range r.graph.steps {
		if v := &r.graph.steps[i]; v.spec.Approval == nil && len(v.progress.Artifacts) > 0 {
			maps.Copy(made, v.progress.Artifacts)
			secrets = secrets.and(madeBy(v).secrets)
		}
	}
	return made, secrets.owner
}
