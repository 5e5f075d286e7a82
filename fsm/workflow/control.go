package workflow

import (
	"slices"
	"strings"

	"opsmesh/fsm/core"
	"opsmesh/fsm/gate"
	"opsmesh/fsm/spec"
)

// Part names a run, or a part of it.
type Part struct {
	Run  string `cbor:"Run"`
	Step string `cbor:"Step"`
}

func (m *Machine) live(id string) (*run, error) {
	if r := m.runs.Get(core.IDKey(id)); r != nil {
		return r, nil
	}
	return nil, core.Refuse(core.NotFound, "no run %s is active", id)
}

// halt keeps the first reason, except that a cancel overrides one that lets work finish.
func (m *Machine) halt(r *run, h halt) {
	if r.Halt.State == "" || (h.Kills && !r.Halt.Kills) {
		r.Halt = h
		m.save(r)
		r.agenda = append(r.agenda, r.graph.order...)
	}
}

// Stop starts nothing more in a run, and lets its running work finish.
func (m *Machine) Stop(id string) (Run, error) { return m.end(id, "stopped", false) }

func (m *Machine) end(id, verb string, kills bool) (Run, error) {
	r, err := m.live(id)
	if err != nil {
		return Run{}, err
	}
	// The parent's failure and always edges would fire, past a gate that nobody has decided.
	if r.Summary.Parent != "" && r.graph.counts[StepWaiting] > 0 {
		return Run{}, core.Refuse(core.Conflict, "run %s is nested and waits at a gate: reject the gate, or cancel the whole of run %s", id, r.setup.Top)
	}
	m.ledger.Audit("run/"+verb, id)
	m.halt(r, halt{State: RunCanceled, Reason: verb + " by " + m.ledger.Origin.User, Kills: kills})
	m.advance(r)
	m.ledger.Settle()
	return m.archive(r).View(), nil
}

// Cancel stops a whole run, in which no edge then fires, or one step, whose failure edges do.
func (m *Machine) Cancel(part Part) (Run, error) {
	if part.Step == "" {
		return m.end(part.Run, "canceled", true)
	}
	r, err := m.live(part.Run)
	if err != nil {
		return Run{}, err
	}
	v := r.graph.byName[part.Step]
	switch {
	case v == nil:
		return Run{}, core.Refuse(core.Invalid, "run %s has no step %q", part.Run, part.Step)
	case v.progress.State == StepWaiting:
		// Its failure and always edges would fire, which is a decision on the gate by someone who may have no say.
		return Run{}, core.Refuse(core.Conflict, "step %q waits at a gate: reject the gate, or cancel the whole run", part.Step)
	case v.progress.State != StepRunning:
		return Run{}, core.Refuse(core.Conflict, "step %q is %s; only a running step can be canceled", part.Step, v.progress.State)
	}
	m.ledger.Audit("step/canceled", part.Run+"/"+part.Step)
	m.stopStep(r, v, true)
	m.ledger.Settle()
	return m.archive(r).View(), nil
}

// skippable lists the steps of a rollout's stage, group, node or wait. A gate goes only with its stage or group.
func skippable(w *spec.Workflow, part string) ([]string, error) {
	step, exists := w.Steps[part]
	switch {
	case w.Kind != spec.KindRollout:
		return nil, core.Refuse(core.Invalid, "only parts of a rollout can be skipped, and %s is a workflow", w.Name)
	case !exists || step.Place.Stage == "":
		return nil, core.Refuse(core.Invalid, "%q is no stage, stage/group, stage/group/node or stage:wait of this run", part)
	case step.Approval != nil:
		return nil, core.Refuse(core.Invalid, "a gate cannot be skipped alone: decide it, or skip %s", step.Place.Path())
	}
	names, _ := w.Order()
	return slices.DeleteFunc(names, func(name string) bool {
		return name != part && !strings.HasPrefix(name, part+"/") && !strings.HasPrefix(name, part+":")
	}), nil
}

// Skip lets a rollout go on past whatever of a part has not yet run.
func (m *Machine) Skip(part Part) (Run, error) {
	r, err := m.live(part.Run)
	if err != nil {
		return Run{}, err
	}
	names, err := skippable(r.setup.Plan.Root, part.Step)
	if err != nil {
		return Run{}, err
	}
	m.ledger.Audit("step/skipped", part.Run+"/"+part.Step)
	r.advancing = true // nothing starts until all are marked
	for _, name := range names {
		m.bypass(r, r.graph.byName[name])
	}
	if r.advancing = false; r.Summary.State != RunQueued {
		m.advance(r)
	}
	m.ledger.Settle()
	return m.archive(r).View(), nil
}

func (m *Machine) bypass(r *run, v *vertex) {
	progress := v.progress
	progress.Bypassed, progress.Reason = true, "skipped by "+m.ledger.Origin.User
	switch {
	case v.progress.State == StepPending && !v.queued:
		m.record(r, v, progress)
	case v.progress.State == StepWaiting:
		m.peers.Gates.Close(v.progress.Gate, gate.Skipped)
	case v.queued || (v.progress.State == StepRunning && v.spec.Wait != nil):
		m.waits.Clear(stepKey(r, v))
		progress.State = StepSkipped
		m.record(r, v, progress)
	}
}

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
