package workflow

import (
	"cmp"
	"fmt"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
)

// MaxQueued bounds the runs of one workflow that wait for their turn.
const MaxQueued = 10_000

// Launch asks for a run of a workflow or a rollout.
type Launch struct {
	Workflow  string     `json:"workflow"`
	Vars      param.Vars `json:"vars,omitempty"`
	Inventory string     `json:"inventory,omitempty"`
	// ByPerson makes the survey's required questions need an answer even where they have a default.
	ByPerson bool `json:"-" cbor:"by_person,omitempty"`
	// Declared names the variables that an admin wrote in a rule, which the workflow need not declare.
	Declared []string `json:"-" cbor:"declared,omitempty"`
}

// Terms are what a rule or a schedule adds to a launch.
type Terms struct {
	// Context reaches the steps whether or not the workflow takes variables.
	Context param.Vars
}

// Start freezes a workflow into a new run, which begins at once or waits for its turn, and returns the run's id.
func (m *Machine) Start(owner core.Owner, launch Launch, terms Terms) (string, error) {
	root, err := m.definition(launch.Workflow)
	if err != nil {
		return "", err
	}
	run, err := m.start(owner, root, launch, terms.Context)
	return run.ID, err
}

// StartByHand starts a run for the command's user.
func (m *Machine) StartByHand(launch Launch) (Run, error) {
	root, err := m.definition(launch.Workflow)
	if err != nil {
		return Run{}, err
	}
	return m.start(core.Owner{}, root, launch, nil)
}

// Adopt gives its envelope to a run that was stored in data folder format 2, which had none.
func (m *Machine) Adopt(id string, envelope core.Envelope) {
	if r := m.runs.Get(core.IDKey(id)); r != nil && r.Envelope.Owner == (core.Owner{}) {
		r.Envelope = envelope
	}
}

func (m *Machine) ownedBy(r *run, v *vertex) core.Owner {
	return core.Owner{Kind: core.OwnerStep, ID: stepKey(r, v)}
}

func (m *Machine) definition(name string) (*spec.Workflow, error) {
	return spec.Definition(name, m.peers.Catalog.Get, m.peers.Nodes.Resolve)
}

func (m *Machine) start(owner core.Owner, root *spec.Workflow, launch Launch, context param.Vars) (Run, error) {
	setup, pins, err := m.freeze(root, launch.Inventory)
	if err != nil {
		return Run{}, err
	}
	if setup.Given, err = setup.Plan.Root.Take(launch.Vars, launch.ByPerson); err != nil {
		return Run{}, err
	}
	setup.Given = param.Merge(context, setup.Given)
	r, err := m.create(owner, setup, Summary{StartedBy: m.ledger.Origin.User})
	if err != nil {
		return Run{}, err
	}
	return m.launch(r, pins, "run/started"), nil
}

// Passwords lists the password questions of all the surveys that a launch would reach. It changes nothing.
func (m *Machine) Passwords(launch Launch) (param.Survey, error) {
	root, err := m.definition(launch.Workflow)
	if err != nil {
		return nil, err
	}
	setup, _, err := m.freeze(root, launch.Inventory)
	if err != nil {
		return nil, err
	}
	var questions param.Survey
	note := func(survey param.Survey) {
		for _, q := range survey {
			if q.Type == param.Password && !questions.Asks(q.Variable) {
				questions = append(questions, q)
			}
		}
	}
	for _, w := range setup.Plan.Workflows() {
		note(w.Survey)
		for _, step := range w.Steps {
			note(step.Survey)
		}
	}
	return questions, nil
}

func (m *Machine) launch(r *run, pins Pins, audit string) Run {
	m.pins.Put(r.Summary.ID, &pins)
	m.ledger.Audit(audit, r.Summary.ID)
	m.admit(r)
	if r.Envelope.Owner.Kind == "" {
		m.ledger.Settle()
	}
	return m.archive(r).View()
}

func (m *Machine) freeze(root *spec.Workflow, inventory string) (setup *Setup, pins Pins, err error) {
	if inventory != "" && inventory != root.Inventory && !root.AskInventory {
		return nil, pins, fmt.Errorf("%s takes no inventory at launch: it does not set ask_inventory_on_launch", root.Ref())
	}
	setup = &Setup{Inventory: cmp.Or(inventory, root.Inventory)}
	if setup.Plan, err = spec.Freeze(root, setup.Inventory, m.peers.Catalog.Get, m.peers.Nodes.Resolve); err != nil && root.AskInventory && setup.Inventory == "" {
		return nil, pins, fmt.Errorf("%s asks for an inventory: give --inventory", root.Ref())
	} else if err != nil {
		return nil, pins, err
	}
	return setup, m.pin(setup.Plan), nil
}

// create makes a run, unless the workflow's overlap forbids it. The caller must then admit it.
func (m *Machine) create(owner core.Owner, setup *Setup, summary Summary) (*run, error) {
	root := setup.Plan.Root
	switch l := m.lane(root.Name); {
	case l.active > 0 && root.Overlap == spec.OverlapSkip:
		return nil, core.Refuse(core.Conflict, "skipped: a run of %s is active, and its overlap is skip", root.Name)
	case len(l.queued) >= MaxQueued:
		return nil, core.Refuse(core.Conflict, "%d runs of %s are already queued", MaxQueued, root.Name)
	}
	summary.ID, summary.Workflow, summary.Kind, summary.Created = m.ledger.NextID("r"), root.Name, root.Kind, m.ledger.Now()
	setup.Top = cmp.Or(setup.Top, summary.ID)
	r := &run{Summary: summary, Envelope: m.ledger.Envelope(owner)}
	r.attach(setup)
	m.setups.Put(summary.ID, setup)
	return r, nil
}

func (m *Machine) admit(r *run) {
	if l := m.lane(r.Summary.Workflow); l.active > 0 && r.setup.Plan.Root.Overlap != spec.OverlapAllow {
		l.queued = append(l.queued, r)
		m.enter(r, RunQueued)
	} else {
		m.begin(r)
	}
}

// plan is the whole plan of the run's top run, which outlives every run within it.
func (m *Machine) plan(r *run) *spec.Plan { return m.setups.Get(r.setup.Top).Plan }
