package workflow

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
)

// Carry is what a run takes over from the one that it resumes. A nil Carry takes over nothing.
type Carry struct {
	Kept   map[string]Progress `cbor:"Kept"`   // stand in for their steps, once those are reached
	Failed map[string]Progress `cbor:"Failed"` // of steps that run again only on the nodes where they failed
	Nested map[string]*Carry   `cbor:"Nested"`
}

func (c *Carry) kept(step string) (Progress, bool) {
	if c == nil {
		return Progress{}, false
	}
	progress, kept := c.Kept[step]
	return progress, kept
}

func (c *Carry) failedNodes(step string) []string {
	if c == nil {
		return nil
	}
	return c.Failed[step].Failed
}

// partial is what a step made on the nodes where it does not run again.
func (c *Carry) partial(step string) param.Vars {
	if c == nil {
		return nil
	}
	return c.Failed[step].Artifacts
}

func (c *Carry) within(step string) *Carry {
	if c == nil {
		return nil
	}
	return c.Nested[step]
}

// ResumeOptions adjust a resume.
type ResumeOptions struct {
	Latest bool     `json:"latest,omitempty" doc:"Take up the templates and revisions of now. Gates then ask again."`
	Skip   []string `json:"skip,omitempty" doc:"Parts of a rollout to skip. Only an admin may."`
}

// Resumption is a finished run to go on with. The leader copies it from history, with the runs within it.
type Resumption struct {
	ResumeOptions
	Run    Archive            `cbor:"Run"`
	Nested map[string]Archive `cbor:"Nested"`
}

// Resume starts a run that repeats only what did not succeed in an earlier one.
func (m *Machine) Resume(from Resumption) (Run, error) {
	old := from.Run
	if err := m.mayResume(old.Summary); err != nil {
		return Run{}, err
	}
	setup, pins, err := m.refreeze(old, from.Latest)
	if err != nil {
		return Run{}, err
	}
	setup.Carry = from.carry(old, len(setup.Changes) > 0)
	for _, part := range from.Skip {
		names, err := skippable(setup.Plan.Root, part)
		if err != nil {
			return Run{}, err
		}
		for _, name := range names {
			if _, kept := setup.Carry.Kept[name]; !kept {
				setup.Carry.Kept[name] = Progress{State: StepSkipped, Bypassed: true, Reason: "skipped by " + m.ledger.Origin.User}
			}
		}
	}
	r, err := m.create(core.Owner{}, setup, Summary{StartedBy: m.ledger.Origin.User, ResumedFrom: old.Summary.ID})
	if err != nil {
		return Run{}, err
	}
	old.Summary.ResumedAs = r.Summary.ID
	m.keep(old)
	return m.launch(r, pins, "run/resumed"), nil
}

func (m *Machine) mayResume(old Summary) error {
	for _, r := range m.runs.Sorted() {
		if r.Summary.ResumedFrom == old.ID {
			old.ResumedAs = r.Summary.ID
		}
	}
	switch {
	case !old.State.Final() || old.State == RunSuccess:
		return core.Refuse(core.Conflict, "run %s is %s: there is nothing to resume", old.ID, old.State)
	case old.Parent != "":
		return core.Refuse(core.Conflict, "run %s is a step of run %s: resume that", old.ID, old.Parent)
	case old.ResumedAs != "":
		return core.Refuse(core.Conflict, "run %s was already resumed, as %s", old.ID, old.ResumedAs)
	}
	return nil
}

func (m *Machine) refreeze(old Archive, latest bool) (*Setup, Pins, error) {
	if !latest {
		for _, name := range slices.Sorted(maps.Keys(old.Pins.Revisions)) {
			if !m.peers.Projects.HasTree(old.Pins.Revisions[name].Tree) {
				return nil, Pins{}, core.Refuse(core.Gone, "the files of project %s at that run's revision are no longer kept: resume with --latest", name)
			}
		}
		return &Setup{Plan: old.Setup.Plan, Given: old.Setup.Given, Inventory: old.Setup.Inventory}, old.Pins, nil
	}
	chosen := old.Setup.Inventory
	if chosen == old.Setup.Plan.Root.Inventory {
		chosen = ""
	}
	root, err := m.definition(old.Summary.Workflow)
	if err != nil {
		return nil, Pins{}, err
	}
	setup, pins, err := m.freeze(root, chosen)
	if err != nil {
		return nil, pins, err
	}
	setup.Changes = changes(old, Archive{Setup: *setup, Pins: pins})
	setup.Given, err = setup.Plan.Root.Take(old.Setup.Given, false)
	return setup, pins, err
}

func changes(old, current Archive) []string {
	was, is := old.Setup.Plan, current.Setup.Plan
	found := slices.Concat(
		differences("step %s", was.Root.Steps, is.Root.Steps),
		differences("variable %s", was.Root.Vars, is.Root.Vars),
		differences("nested workflow %s", was.Nested, is.Nested),
		differences("the revision of project %s", old.Pins.Revisions, current.Pins.Revisions),
		differences("inventory %s", old.Pins.Hosts, current.Pins.Hosts),
	)
	if was.Root.Target != is.Root.Target || old.Setup.Inventory != current.Setup.Inventory {
		found = append(found, "the workflow's target or inventory changed")
	}
	return found
}

func differences[M ~map[string]V, V any](subject string, was, is M) (found []string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))))) {
		before, existed := was[name]
		switch after, exists := is[name]; {
		case name[0] == '(': // an update that the launch added
		case !existed:
			found = append(found, fmt.Sprintf(subject+" was added", name))
		case !exists:
			found = append(found, fmt.Sprintf(subject+" was removed", name))
		case !bytes.Equal(core.Encode(before), core.Encode(after)):
			found = append(found, fmt.Sprintf(subject+" changed", name))
		}
	}
	return found
}

// carry keeps what succeeded. In a workflow, whatever followed from a failure is decided afresh; in a rollout, a
// node that is done stays done. If anything has changed, earlier approvals were for something else.
func (from Resumption) carry(old Archive, changed bool) *Carry {
	c := &Carry{Kept: map[string]Progress{}, Failed: map[string]Progress{}, Nested: map[string]*Carry{}}
	graph, afresh := old.Setup.Plan.Root, map[string]bool{}
	order, _ := graph.Order()
	for _, name := range order {
		step, progress := graph.Steps[name], old.Progress[name]
		if earlier, kept := old.Setup.Carry.kept(name); kept && progress.State == StepSkipped {
			progress = earlier // the old run ended before it got this far
		}
		again := progress.State.unsuccessful() || progress.Tainted
		if (again || afresh[name]) && graph.Kind == spec.KindWorkflow {
			for _, child := range step.Children() {
				afresh[child] = true
			}
		}
		nested, isNested := from.Nested[progress.Child]
		updates := step.ProjectUpdate != "" || step.InventoryUpdate != ""
		switch {
		case afresh[name] || (changed && step.Approval != nil && !progress.Bypassed) || (from.Latest && updates):
		case again && isNested:
			c.Nested[name] = from.carry(nested, changed)
		case again && step.Place.Node == "":
			c.Failed[name] = progress
		case !again && (progress.State == StepSuccess || progress.Bypassed):
			progress.Kept = true
			c.Kept[name] = progress
		}
	}
	return c
}
