// Package schedule starts runs at set times. Each occurrence is a deadline, and so fires once whoever leads.
package schedule

import (
	"encoding/json"
	"fmt"
	"time"

	"opsmesh/fsm/access"
	"opsmesh/fsm/catalog"
	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/task"
	"opsmesh/fsm/workflow"
)

// maxQueued keeps a workflow that is stuck from piling up runs without end.
const maxQueued = 10

// Status is how a schedule stands.
type Status struct {
	Name     string    `json:"name"`
	Workflow string    `json:"workflow"`
	Enabled  bool      `json:"enabled"`
	Next     time.Time `json:"next,omitzero"`
	Last     time.Time `json:"last,omitzero" doc:"The latest occurrence."`
	LastRun  string    `json:"last_run,omitempty"`
	Problem  string    `json:"problem,omitempty" doc:"Why the latest occurrence started nothing."`

	Task string `json:"-" cbor:"task"` // the leader's search for the next time
}

// Machine holds the schedules' places.
type Machine struct {
	ledger   *core.Ledger
	catalog  *catalog.Machine
	tasks    *task.Machine
	runs     *workflow.Machine
	statuses *core.Table[Status]
	due      core.Alarm
}

const ownerKind = "schedule"

// New adds the machine to a ledger.
func New(ledger *core.Ledger, resources *catalog.Machine, tasks *task.Machine, runs *workflow.Machine) *Machine {
	m := &Machine{ledger: ledger, catalog: resources, tasks: tasks, runs: runs, statuses: core.NewTable[Status](ledger, "schedules")}
	m.due = ledger.Deadlines.Alarm(ownerKind, m.fire)
	tasks.Handle(ownerKind, task.Handler{Ended: m.nextFound})
	resources.Watch(catalog.Watcher{Changed: m.configured})
	return m
}

func (m *Machine) configured(old, current spec.Resource) {
	status, after := &Status{}, m.ledger.Now()
	if old.Schedule != nil {
		status = m.statuses.Get(old.Schedule.Name)
		// An edit does not swallow an occurrence that is just due.
		if !status.Next.IsZero() && !status.Next.After(after) {
			after = status.Next.Add(-1)
		}
		m.tasks.Cancel(status.Task)
		m.due.Clear(status.Name)
		m.statuses.Delete(status.Name)
	}
	if s := current.Schedule; s != nil {
		status.Name, status.Workflow, status.Enabled = s.Name, s.Workflow, s.Active()
		m.seek(status, s, after)
	}
}

// StartFromNow has every schedule forget the occurrences that lie behind, which may have fired already.
func (m *Machine) StartFromNow() {
	for name, status := range m.statuses.Sorted() {
		resource, _ := m.catalog.Get(spec.KindSchedule, name) // a status lives as long as its schedule
		m.tasks.Cancel(status.Task)
		m.due.Clear(name)
		status.Problem = ""
		m.seek(status, resource.Schedule, m.ledger.Now())
	}
}

func (m *Machine) seek(status *Status, s *spec.Schedule, after time.Time) {
	if status.Next, status.Task = (time.Time{}), ""; s.Active() {
		status.Task = m.tasks.Create(task.Task{
			Node: task.Leader, Owner: core.Owner{Kind: ownerKind, ID: s.Name},
			Work: task.Work{Chore: &task.Chore{Occurrence: &task.Occurrence{Schedule: s, After: after}}},
		}, 0)
	}
	m.statuses.Put(s.Name, status)
}

func (m *Machine) nextFound(t *task.Task, result task.Result) {
	status := m.statuses.Get(t.Owner.ID)
	if status == nil || status.Task != t.ID {
		return
	}
	if status.Task = ""; !result.Success || json.Unmarshal(result.Return, &status.Next) != nil {
		status.Problem = "cannot work out the next time: " + result.Reason
	} else if !status.Next.IsZero() {
		m.due.Set(status.Name, status.Next)
	}
	m.statuses.Put(status.Name, status)
	m.announce(status, "planned")
}

func (m *Machine) fire(name string) {
	resource, _ := m.catalog.Get(spec.KindSchedule, name) // a deadline lives no longer than its schedule
	s, status := resource.Schedule, m.statuses.Get(name)
	status.Last, status.LastRun, status.Problem = status.Next, "", ""
	verb, after := "fired", status.Last
	if oldest := m.ledger.Now().Add(-s.Lateness()); status.Last.Before(oldest) {
		verb, after = "missed", oldest
		status.Problem = fmt.Sprintf("the occurrences from %s to %s were missed by more than the grace of %s",
			status.Last.Format(time.RFC3339), oldest.Format(time.RFC3339), param.Duration(s.Lateness()))
	} else if err := m.start(status, s); err != nil {
		verb, status.Problem = "failed", err.Error()
	}
	m.seek(status, s, after)
	m.announce(status, verb)
}

func (m *Machine) start(status *Status, s *spec.Schedule) error {
	if m.runs.Queued(s.Workflow) >= maxQueued {
		return fmt.Errorf("%d runs of %s are already queued", maxQueued, s.Workflow)
	}
	// An admin wrote all of a schedule, and nobody else can set it off.
	defer m.ledger.ActFor(core.Envelope{Principal: core.Principal{User: "schedule:" + s.Name, Roles: []core.Role{access.Admin}}})()
	launch := workflow.Launch{Workflow: s.Workflow, Vars: s.Vars, Inventory: s.Inventory}
	var err error
	status.LastRun, err = m.runs.Start(core.Owner{Kind: core.OwnerSchedule, ID: s.Name}, launch, workflow.Terms{})
	return err
}

func (m *Machine) announce(status *Status, verb string) {
	m.ledger.Emit("mesh/schedule/"+status.Name+"/"+verb, core.JSON(status))
}

// List returns the schedules by name.
func (m *Machine) List() []Status {
	statuses := []Status{}
	for _, status := range m.statuses.Sorted() {
		statuses = append(statuses, *status)
	}
	return statuses
}
