package workflow

import (
	"cmp"
	"slices"

	"opsmesh/fsm/catalog"
	"opsmesh/fsm/core"
	"opsmesh/fsm/gate"
	"opsmesh/fsm/job"
	"opsmesh/fsm/spec"
)

// MaxQueued bounds the runs of one workflow that wait for their turn.
const MaxQueued = 10_000

// run is a live run. Its plan and each step's progress are separate records, so that a step costs the store the
// same in a large graph as in a small one.
type run struct {
	Summary    Summary
	CanceledBy string

	plan      *spec.Workflow
	graph     *graph
	agenda    []*vertex // steps to look at
	advancing bool
}

// Machine holds the runs that have not finished.
type Machine struct {
	ledger  *core.Ledger
	catalog *catalog.Machine
	jobs    *job.Machine
	gates   *gate.Machine

	runs     *core.Table[run]
	plans    *core.Table[spec.Workflow]
	progress *core.Table[Progress]
	lanes    map[string]*lane
	waits    core.Alarm
}

// lane is the live runs of one workflow.
type lane struct {
	active int
	queued []*run
}

// New adds the machine to a ledger.
func New(ledger *core.Ledger, resources *catalog.Machine, jobs *job.Machine, gates *gate.Machine) *Machine {
	m := &Machine{
		ledger: ledger, catalog: resources, jobs: jobs, gates: gates, lanes: map[string]*lane{},
		runs:     core.NewTable[run](ledger, "runs"),
		plans:    core.NewTable[spec.Workflow](ledger, "plans"),
		progress: core.NewTable[Progress](ledger, "steps"),
	}
	m.waits = ledger.Deadlines.Alarm("wait", m.waitEnded)
	jobs.OnStepEnd, gates.OnClose = m.jobEnded, m.gateClosed
	ledger.OnLoad(m.reindex)
	return m
}

func (m *Machine) reindex() {
	for _, r := range m.runs.Sorted() {
		r.plan = m.plans.Get(r.Summary.ID)
		r.graph = newGraph(r.plan)
		for _, v := range r.graph.order {
			if progress := m.progress.Get(stepKey(r, v)); progress != nil {
				r.graph.set(v, *progress)
			}
		}
		if l := m.lane(r.Summary.Workflow); r.Summary.State == RunQueued {
			l.queued = append(l.queued, r)
		} else {
			l.active++
		}
	}
}

func (m *Machine) lane(workflow string) *lane {
	if m.lanes[workflow] == nil {
		m.lanes[workflow] = &lane{}
	}
	return m.lanes[workflow]
}

// Launch asks for a run of a workflow.
type Launch struct {
	Workflow string    `json:"workflow"`
	Vars     spec.Vars `json:"vars,omitempty"`
}

// Start freezes a workflow into a new run, which begins at once or waits for its turn.
func (m *Machine) Start(launch Launch) (Run, error) {
	resource, err := m.catalog.Get(spec.KindWorkflow, launch.Workflow)
	if err != nil {
		return Run{}, err
	}
	plan, err := resource.Workflow.Freeze(m.catalog.Get)
	if err != nil {
		return Run{}, err
	}
	plan.Vars = spec.Merge(plan.Vars, launch.Vars)
	if err := plan.Vars.Check(); err != nil {
		return Run{}, err
	}
	l := m.lane(plan.Name)
	switch {
	case l.active > 0 && plan.Overlap == spec.OverlapSkip:
		return Run{}, core.Refuse(core.Conflict, "skipped: a run of %s is active, and its overlap is skip", plan.Name)
	case len(l.queued) >= MaxQueued:
		return Run{}, core.Refuse(core.Conflict, "%d runs of %s are already queued", MaxQueued, plan.Name)
	}
	r := &run{plan: plan, graph: newGraph(plan)}
	r.Summary = Summary{ID: m.ledger.NextID("r"), Workflow: plan.Name, StartedBy: m.ledger.Origin.User, Created: m.ledger.Now()}
	m.plans.Put(r.Summary.ID, plan)
	m.ledger.Audit("run/started", r.Summary.ID)
	if l.active > 0 && plan.Overlap != spec.OverlapAllow {
		l.queued = append(l.queued, r)
		m.enter(r, RunQueued)
	} else {
		m.begin(r)
	}
	return r.archive().View(), nil
}

func (m *Machine) begin(r *run) {
	m.lane(r.Summary.Workflow).active++
	r.Summary.Started = m.ledger.Now()
	m.enter(r, RunRunning)
	r.agenda = slices.Clone(r.graph.order)
	m.advance(r)
}

func (m *Machine) enter(r *run, state RunState) {
	if r.Summary.State == state {
		return
	}
	r.Summary.State = state
	verb := string(state)
	if state.Final() {
		verb = "finished"
	}
	m.runs.Put(core.IDKey(r.Summary.ID), r)
	m.ledger.Emit(Tag(r.Summary.ID)+verb, core.JSON(r.Summary))
}

// advance works through the agenda. It is a loop, not a recursion, because steps may end as they start.
func (m *Machine) advance(r *run) {
	if r.advancing {
		return
	}
	r.advancing = true
	for len(r.agenda) > 0 {
		v := r.agenda[0]
		r.agenda = r.agenda[1:]
		switch start, skip := v.due(); {
		case r.CanceledBy != "":
			m.stopStep(r, v)
		case start:
			m.startStep(r, v)
		case skip:
			m.record(r, v, Progress{State: StepSkipped})
		}
	}
	r.advancing = false
	switch {
	case r.graph.open() == 0:
		m.finish(r)
	case r.graph.counts[StepRunning] == 0:
		m.enter(r, RunWaiting)
	default:
		m.enter(r, RunRunning)
	}
}

func (m *Machine) finish(r *run) {
	l, id := m.lane(r.Summary.Workflow), r.Summary.ID
	if r.Summary.State == RunQueued {
		l.queued = slices.DeleteFunc(l.queued, func(other *run) bool { return other == r })
	} else {
		l.active--
	}
	state, culprit := r.graph.outcome()
	if r.CanceledBy != "" {
		state, r.Summary.Reason = RunCanceled, "canceled by "+r.CanceledBy
	} else if culprit != nil {
		r.Summary.Reason = "step " + culprit.name + ": " + cmp.Or(culprit.progress.Reason, string(culprit.progress.State))
	}
	r.Summary.Finished = m.ledger.Now()
	m.enter(r, state)
	Summaries.Put(m.ledger, core.IDKey(id), r.Summary)
	Archives.Put(m.ledger, core.IDKey(id), r.archive())
	m.runs.Delete(core.IDKey(id))
	m.plans.Delete(id)
	for _, v := range r.graph.order {
		m.progress.Delete(stepKey(r, v))
	}
	if l.active == 0 && len(l.queued) > 0 {
		next := l.queued[0]
		l.queued = l.queued[1:]
		m.begin(next)
	}
}

func (r *run) archive() Archive {
	archive := Archive{Summary: r.Summary, Plan: r.plan, Progress: make(map[string]Progress, len(r.graph.order))}
	for _, v := range r.graph.order {
		archive.Progress[v.name] = v.progress
	}
	return archive
}

// Cancellation names a run, or one step of it.
type Cancellation struct{ Run, Step string }

// Cancel stops a whole run, in which no edge then fires, or one step, whose failure edges do.
func (m *Machine) Cancel(c Cancellation) (Run, error) {
	r := m.runs.Get(core.IDKey(c.Run))
	if r == nil {
		return Run{}, core.Refuse(core.NotFound, "no run %s is active", c.Run)
	}
	if c.Step == "" {
		r.CanceledBy = cmp.Or(r.CanceledBy, m.ledger.Origin.User)
		m.runs.Put(core.IDKey(c.Run), r)
		m.ledger.Audit("run/canceled", c.Run)
		r.agenda = slices.Clone(r.graph.order)
		m.advance(r)
		return r.archive().View(), nil
	}
	v := r.graph.byName[c.Step]
	switch {
	case v == nil:
		return Run{}, core.Refuse(core.Invalid, "run %s has no step %q", c.Run, c.Step)
	case !v.progress.State.active():
		return Run{}, core.Refuse(core.Conflict, "step %q is %s; only a running or waiting step can be canceled", c.Step, v.progress.State)
	case v.progress.Gate != "":
		// Its failure and always edges would fire, which is a decision on the gate by someone who may have no say.
		return Run{}, core.Refuse(core.Conflict, "step %q waits at gate %s: reject the gate, or cancel the whole run", c.Step, v.progress.Gate)
	}
	m.ledger.Audit("step/canceled", c.Run+"/"+c.Step)
	m.stopStep(r, v)
	return r.archive().View(), nil
}

// Remains is what history holds of a finished run. The leader gathers it, since Apply reads no history.
type Remains struct {
	Summary Summary
	Jobs    []string
	Gates   []gate.Gate
}

// Delete removes a finished run with its jobs and gates.
func (m *Machine) Delete(remains Remains) (Summary, error) {
	id := remains.Summary.ID
	switch state := remains.Summary.State; {
	case state == "":
		return Summary{}, core.Refuse(core.NotFound, "there is no run %s", id)
	case !state.Final():
		return Summary{}, core.Refuse(core.Conflict, "run %s is %s: cancel it, or wait for its end, before you delete it", id, state)
	}
	m.Forget(id)
	for _, jid := range remains.Jobs {
		m.jobs.Forget(jid)
	}
	for _, g := range remains.Gates {
		m.gates.Delete(g)
	}
	m.ledger.Audit("run/deleted", id)
	m.ledger.Emit(Tag(id)+"deleted", core.JSON(remains.Summary))
	return remains.Summary, nil
}

// Forget removes a finished run's own records from history.
func (m *Machine) Forget(id string) {
	Summaries.Delete(m.ledger, core.IDKey(id))
	Archives.Delete(m.ledger, core.IDKey(id))
}

// Get returns a live run.
func (m *Machine) Get(id string) (Archive, bool) {
	if r := m.runs.Get(core.IDKey(id)); r != nil {
		return r.archive(), true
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
