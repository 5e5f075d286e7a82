package workflow

import (
	"cmp"
	"slices"

	"opsmesh/fsm/catalog"
	"opsmesh/fsm/core"
	"opsmesh/fsm/gate"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/job"
	"opsmesh/fsm/project"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/secret"
	"opsmesh/fsm/task"
)

// run is a live run. Its setup and each step's progress are separate records, so that a step costs the store the
// same in a large graph as in a small one.
type run struct {
	Envelope core.Envelope `cbor:"envelope"`
	Summary  Summary       `cbor:"Summary"`
	Halt     halt          `cbor:"Halt"`

	setup     *Setup
	graph     *graph
	agenda    []*vertex // steps to look at
	advancing bool
}

// halt is why a run starts nothing more, and how it will end.
type halt struct {
	State  RunState `cbor:"State"`
	Reason string   `cbor:"Reason"`
	Kills  bool     `cbor:"Kills"` // whether running work is stopped too
}

// Peers are the machines that steps work with.
type Peers struct {
	Catalog   *catalog.Machine
	Nodes     *roster.Machine
	Tasks     *task.Machine
	Jobs      *job.Machine
	Gates     *gate.Machine
	Secrets   *secret.Machine
	Projects  *project.Machine
	Addresses *ipqueue.Machine
}

// Machine holds the runs that have not finished.
type Machine struct {
	peers  Peers
	ledger *core.Ledger

	runs     *core.Table[run]
	setups   *core.Table[Setup]
	pins     *core.Table[Pins] // by top run
	progress *core.Table[Progress]
	lanes    map[string]*lane
	waits    core.Alarm
}

// lane is the live runs of one workflow.
type lane struct {
	active int
	queued []*run
}

const choreOwner = "step"

// New adds the machine to a ledger.
func New(ledger *core.Ledger, peers Peers) *Machine {
	m := &Machine{
		ledger: ledger, peers: peers, lanes: map[string]*lane{},
		runs:     core.NewTable[run](ledger, "runs"),
		setups:   core.NewTable[Setup](ledger, "setups"),
		pins:     core.NewTable[Pins](ledger, "pins"),
		progress: core.NewTable[Progress](ledger, "steps"),
	}
	m.waits = ledger.Deadlines.Alarm("wait", m.waitEnded)
	peers.Projects.Pinned = m.pinnedTrees
	ledger.OnEnd(core.OwnerStep, m.workEnded)
	peers.Tasks.Handle(choreOwner, task.Handler{Ended: m.choreEnded})
	ledger.OnLoad(m.reindex)
	return m
}

func (m *Machine) reindex() {
	for _, r := range m.runs.Sorted() {
		r.attach(m.setups.Get(r.Summary.ID))
		for _, v := range r.graph.order {
			if progress := m.progress.Get(stepKey(r, v)); progress != nil {
				r.graph.set(v, *progress)
			}
			envelope := r.Envelope
			envelope.Owner = m.ownedBy(r, v)
			m.peers.Jobs.Adopt(v.progress.JID, envelope)
			m.peers.Gates.Adopt(v.progress.Gate, envelope)
			m.peers.Addresses.AdoptBatch(envelope)
			m.Adopt(v.progress.Child, envelope)
			// In a run that has begun, a step that is due can only be waiting for its pool.
			if due, _ := v.due(); due && r.Summary.State != RunQueued {
				v.enqueue()
			}
		}
		if l := m.lane(r.Summary.Workflow); r.Summary.State == RunQueued {
			l.queued = append(l.queued, r)
		} else {
			l.active++
		}
	}
}

func (r *run) attach(setup *Setup) {
	r.setup, r.graph = setup, newGraph(setup.Plan.Root, setup.Inherited)
}

func (m *Machine) lane(workflow string) *lane {
	if m.lanes[workflow] == nil {
		m.lanes[workflow] = &lane{}
	}
	return m.lanes[workflow]
}

// Queued counts the runs of a workflow that wait for their turn.
func (m *Machine) Queued(workflow string) int { return len(m.lane(workflow).queued) }

func (m *Machine) begin(r *run) {
	m.lane(r.Summary.Workflow).active++
	r.Summary.Started = m.ledger.Now()
	m.enter(r, RunRunning)
	m.review(r)
}

// review looks at every step again.
func (m *Machine) review(r *run) {
	r.agenda = append(r.agenda, r.graph.order...)
	m.advance(r)
}

func (m *Machine) save(r *run) { m.runs.Put(core.IDKey(r.Summary.ID), r) }

func (m *Machine) enter(r *run, state RunState) {
	if r.Summary.State == state {
		return
	}
	r.Summary.State = state
	verb := string(state)
	if state.Final() {
		verb = "finished"
	}
	m.save(r)
	m.ledger.Emit(Tag(r.Summary.ID)+verb, core.JSON(r.Summary))
}

// advance works through the agenda. It is a loop, not a recursion, because steps may end as they start.
func (m *Machine) advance(r *run) {
	if r.advancing || r.Summary.State.Final() {
		return
	}
	defer m.ledger.ActFor(r.Envelope)()
	r.advancing = true
	for len(r.agenda) > 0 {
		v := r.agenda[0]
		r.agenda = r.agenda[1:]
		switch start, skip := v.due(); {
		case r.Halt.State != "":
			m.stopStep(r, v, r.Halt.Kills)
		case start:
			m.reachStep(r, v)
		case skip:
			m.record(r, v, Progress{State: StepSkipped})
		case v.pools != nil:
			m.fillPools(r, v.spec.Place.Stage)
		}
	}
	r.advancing = false
	if r.graph.open() == 0 {
		m.finish(r)
		return
	}
	state := RunRunning
	if r.graph.counts[StepRunning] == 0 {
		state = RunWaiting
	}
	m.enter(r, state)
	m.mirror(r)
}

func (m *Machine) finish(r *run) {
	l, id := m.lane(r.Summary.Workflow), r.Summary.ID
	if r.Summary.State == RunQueued {
		l.queued = slices.DeleteFunc(l.queued, func(other *run) bool { return other == r })
	} else {
		l.active--
	}
	state, culprit := r.graph.outcome()
	if r.Halt.State != "" {
		state, r.Summary.Reason = r.Halt.State, r.Halt.Reason
	} else if culprit != nil {
		r.Summary.Reason = culprit.blame()
	}
	r.Summary.Finished = m.ledger.Now()
	m.enter(r, state)
	archive := m.archive(r)
	m.keep(archive)
	m.runs.Delete(core.IDKey(id))
	m.setups.Delete(id)
	m.pins.Delete(id)
	for _, v := range r.graph.order {
		m.progress.Delete(stepKey(r, v))
	}
	if l.active == 0 && len(l.queued) > 0 {
		next := l.queued[0]
		l.queued = l.queued[1:]
		m.begin(next)
	}
	m.ledger.End(r.Envelope, core.End{Noun: "run", ID: id, Outcome: core.Outcome(state), Reason: r.Summary.Reason, Artifacts: archive.View().Artifacts})
}

func (v *vertex) blame() string {
	return "step " + v.name + ": " + cmp.Or(v.progress.Reason, string(v.progress.State))
}

func (m *Machine) keep(archive Archive) {
	Summaries.Put(m.ledger, core.IDKey(archive.Summary.ID), archive.Summary)
	Archives.Put(m.ledger, core.IDKey(archive.Summary.ID), archive)
}

func (m *Machine) archive(r *run) Archive {
	archive := Archive{Summary: r.Summary, Setup: *r.setup, Progress: make(map[string]Progress, len(r.graph.order))}
	if pins := m.pins.Get(r.Summary.ID); pins != nil {
		archive.Pins = *pins
	}
	for _, v := range r.graph.order {
		archive.Progress[v.name] = v.progress
	}
	return archive
}

// Get returns a live run.
func (m *Machine) Get(id string) (Archive, bool) {
	if r := m.runs.Get(core.IDKey(id)); r != nil {
		return m.archive(r), true
	}
	return Archive{}, false
}

// List returns the live runs, oldest first.
func (m *Machine) List() []Summary {
	var runs []Summary
	for _, r := range m.runs.Sorted() {
		runs = append(runs, r.Summary)
	}
	return runs
}
