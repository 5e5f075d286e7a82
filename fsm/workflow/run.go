// Package workflow runs graphs of steps.
package workflow

import (
	"cmp"
	"maps"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/project"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/hostlist"
	"opsmesh/fsm/spec/meta"
	"opsmesh/fsm/spec/param"
)

// The history of runs, keyed by core.IDKey. Summaries stand apart so that a list need not read every step.
const (
	Summaries core.History[Summary] = "runs"
	Archives  core.History[Archive] = "run-details"
)

// RunState is a run's standing.
type RunState string

// The states of a run.
const (
	RunQueued   RunState = "queued"
	RunRunning  RunState = "running"
	RunWaiting  RunState = "waiting"
	RunSuccess  RunState = "success"
	RunError    RunState = "error"
	RunFailed   RunState = "failed"
	RunCanceled RunState = "canceled"
)

// Final reports whether the run is over.
func (s RunState) Final() bool { return s != RunQueued && s != RunRunning && s != RunWaiting }

// StepState is a step's standing.
type StepState string

// The states of a step.
const (
	StepPending  StepState = "pending"
	StepRunning  StepState = "running"
	StepWaiting  StepState = "waiting"
	StepSuccess  StepState = "success"
	StepFailed   StepState = "failed"
	StepSkipped  StepState = "skipped"
	StepCanceled StepState = "canceled"
)

func (s StepState) active() bool { return s == StepRunning || s == StepWaiting }

// Settled reports whether the step is over.
func (s StepState) Settled() bool { return s != StepPending && !s.active() }

func (s StepState) unsuccessful() bool { return s == StepFailed || s == StepCanceled }

// Summary is a run without its steps. It is also the data of a run's events.
type Summary struct {
	ID          string    `json:"id"`
	Workflow    string    `json:"workflow"`
	State       RunState  `json:"state"`
	Reason      string    `json:"reason,omitempty"`
	StartedBy   string    `json:"started_by"`
	Kind        meta.Kind `json:"kind"`
	Parent      string    `json:"parent,omitempty" doc:"The run whose step this one is."`
	ParentStep  string    `json:"parent_step,omitempty"`
	ResumedFrom string    `json:"resumed_from,omitempty"`
	ResumedAs   string    `json:"resumed_as,omitempty"`
	Created     time.Time `json:"created"`
	Started     time.Time `json:"started,omitzero"`
	Finished    time.Time `json:"finished,omitzero"`
}

// Progress is what has happened to one step.
type Progress struct {
	State     StepState  `json:"state"`
	Reason    string     `json:"reason,omitempty"`
	JID       string     `json:"jid,omitempty"`
	Gate      string     `json:"gate,omitempty"`
	Artifacts param.Vars `json:"artifacts,omitempty"`
	Started   time.Time  `json:"started,omitzero"`
	Finished  time.Time  `json:"finished,omitzero"`
	Child     string     `json:"child,omitempty" doc:"The nested run."`
	Kept      bool       `json:"kept,omitempty" doc:"The result was taken over from the run that this one resumes."`
	Bypassed  bool       `json:"bypassed,omitempty" doc:"An admin has skipped the step, and the rollout goes on past it."`

	Task     string           `json:"-" cbor:"task,omitempty"`     // the leader's
	Tainted  bool             `json:"-" cbor:"tainted,omitempty"`  // the nested run ended in error
	Deciding bool             `json:"-" cbor:"deciding,omitempty"` // the leader is evaluating its condition
	Failed   []string         `json:"-" cbor:"failed,omitempty"`   // nodes
	Frozen   frozen           `json:"-" cbor:"frozen,omitempty"`   // by a gate
	Sourced  []hostlist.Hosts `json:"-" cbor:"sourced,omitempty"`  // by an inventory update, so far
}

// Step is one step of a run, as readers see it.
type Step struct {
	Progress
	Type     spec.StepType `json:"type"`
	Target   string        `json:"target,omitempty"`
	Converge spec.Converge `json:"converge,omitempty"`
	When     string        `json:"when,omitempty"`
	Place    spec.Place    `json:"place,omitzero" doc:"Where in a rollout the step stands."`
	spec.Edges
}

// Run is a run with its steps, as readers see it. A brief list fills only the summary.
type Run struct {
	Summary
	Vars      param.Vars        `json:"vars,omitzero"`
	Artifacts param.Vars        `json:"artifacts,omitzero"`
	Inventory string            `json:"inventory,omitempty"`
	Revisions map[string]string `json:"revisions,omitempty" doc:"The revision of each project that the run is pinned to."`
	Changes   []string          `json:"changes,omitempty" doc:"What differs from the run that this one resumes."`
	Order     []string          `json:"order,omitzero" doc:"The steps' names, each after its parents."`
	Steps     map[string]Step   `json:"steps,omitzero"`
}

// Setup is what a run was started with. It never changes.
type Setup struct {
	// Plan is whole in a top run. A nested run's has only its own workflow.
	Plan      *spec.Plan `cbor:"Plan"`
	Top       string     `cbor:"Top"` // the outermost run
	Given     param.Vars `cbor:"Given"`
	Inventory string     `cbor:"Inventory"`

	// For a nested run:
	Inherited param.Vars `cbor:"Inherited"`
	Frozen    frozen     `cbor:"Frozen"`
	// For one that resumes another:
	Carry   *Carry   `cbor:"Carry"`
	Changes []string `cbor:"Changes"`
}

// Pins are the revisions and hosts that a top run, and all runs within it, work with. Only their own update steps
// change them, and replace the maps when they do.
type Pins struct {
	Revisions map[string]project.Revision `cbor:"Revisions"`
	Hosts     map[string]hostlist.Hosts   `cbor:"Hosts"`
}

// Archive is all that is known of a run.
type Archive struct {
	Summary  Summary             `cbor:"Summary"`
	Setup    Setup               `cbor:"Setup"`
	Pins     Pins                `cbor:"Pins"`
	Progress map[string]Progress `cbor:"Progress"`
}

// View gives the run as readers see it.
func (a Archive) View() Run {
	graph := a.Setup.Plan.Root
	run := Run{
		Summary: a.Summary, Vars: param.Merge(graph.Vars, a.Setup.Given), Artifacts: param.Vars{},
		Inventory: a.Setup.Inventory, Changes: a.Setup.Changes, Revisions: map[string]string{}, Steps: make(map[string]Step, len(graph.Steps)),
	}
	for name, pinned := range a.Pins.Revisions {
		run.Revisions[name] = pinned.Revision
	}
	run.Order, _ = graph.Order()
	for _, name := range run.Order {
		step, progress := graph.Steps[name], a.Progress[name]
		view := Step{Progress: progress, Type: step.Type(), Converge: step.Converge, When: step.When, Place: step.Place, Edges: step.Edges}
		if view.Type.OnNodes() {
			view.Target = cmp.Or(step.Place.Node, graph.Venue(step, a.Setup.Inventory).Target)
		}
		// A gate's decision is for the steps behind it, and no product of the run.
		if run.Steps[name] = view; step.Approval == nil {
			maps.Copy(run.Artifacts, progress.Artifacts)
		}
	}
	return run
}

// Tag starts the tags of a run's events.
func Tag(id string) string { return "mesh/run/" + id + "/" }

// StepChange is the data of a step's events.
type StepChange struct {
	Run  string `json:"run"`
	Step string `json:"step"`
	Progress
}
