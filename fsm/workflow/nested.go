package workflow

import (
	"encoding/json"
	"maps"

	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
)

func (m *Machine) createChild(r *run, v *vertex) (_ *run, err error) {
	child := m.plan(r).Nested[v.spec.Workflow]
	setup := &Setup{
		Plan: &spec.Plan{Root: child}, Top: r.setup.Top, Inventory: child.InventoryWithin(v.spec, r.setup.Inventory),
		Inherited: v.inherited().vars(), Frozen: r.frozenAt(v), Carry: r.setup.Carry.within(v.name),
	}
	offered := param.Merge(v.spec.Vars, r.setup.Plan.Root.Vars, r.setup.Given)
	// An artifact answers a question that nothing else does, rather than lose to its default.
	for name, value := range setup.Inherited {
		if _, answered := offered[name]; !answered && child.Survey.Asks(name) {
			offered[name] = value
		}
	}
	maps.DeleteFunc(offered, func(name string, _ json.RawMessage) bool { return child.Refuses(name) != nil })
	if setup.Given, err = child.Take(offered, false); err != nil {
		return nil, err
	}
	return m.create(m.ownedBy(r, v), setup, Summary{StartedBy: r.Summary.StartedBy, Parent: r.Summary.ID, ParentStep: v.name})
}

// mirror shows a step as waiting while only gates hold its nested run.
func (m *Machine) mirror(child *run) {
	if child.Summary.Parent == "" {
		return
	}
	r, v := m.locate(child.Summary.Parent, child.Summary.ParentStep)
	if progress := v.progress; progress.State != StepState(child.Summary.State) {
		progress.State = StepState(child.Summary.State)
		m.record(r, v, progress)
		m.advance(r)
	}
}
