// Package workflow runs graphs of steps.
package workflow

import (
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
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

func (s StepState) settled() bool { return s != StepPending && !s.active() }

func (s StepState) unsuccessful() bool { return s == StepFailed || s == StepCanceled }

// Summary is a run without its steps. It is also the data of a run's events.
type Summary struct {
	ID        string    `json:"id"`
	Workflow  string    `json:"workflow"`
	State     RunState  `json:"state"`
	Reason    string    `json:"reason,omitempty"`
	StartedBy string    `json:"started_by"`
	Created   time.Time `json:"created"`
	Started   time.Time `json:"started,omitzero"`
	Finished  time.Time `json:"finished,omitzero"`
}

// Progress is what has happened to one step.
type Progress struct {
	State     StepState `json:"state"`
	Reason    string    `json:"reason,omitempty"`
	JID       string    `json:"jid,omitempty"`
	Gate      string    `json:"gate,omitempty"`
	Artifacts spec.Vars `json:"artifacts,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	Finished  time.Time `json:"finished,omitzero"`
}

// Step is one step of a run, as readers see it.
type Step struct {
	Progress
	Type     spec.StepType `json:"type"`
	Target   string        `json:"target,omitempty"`
	Converge spec.Converge `json:"converge,omitempty"`
	spec.Edges
}

// Run is a run with its steps, as readers see it. A brief list fills only the summary.
type Run struct {
	Summary
	Vars      spec.Vars       `json:"vars,omitzero"`
	Artifacts spec.Vars       `json:"artifacts,omitzero"`
	Order     []string        `json:"order,omitzero" doc:"The steps' names, each after its parents."`
	Steps     map[string]Step `json:"steps,omitzero"`
}

// Archive is all that is known of a run.
type Archive struct {
	Summary  Summary
	Plan     *spec.Workflow // frozen, with the run's own variables
	Progress map[string]Progress
}

// View gives the run as readers see it.
func (a Archive) View() Run {
	run := Run{Summary: a.Summary, Vars: spec.Merge(a.Plan.Vars), Steps: make(map[string]Step, len(a.Plan.Steps))}
	run.Order, _ = a.Plan.Order()
	produced := make([]spec.Vars, 0, len(run.Order))
	for _, name := range run.Order {
		step, progress := a.Plan.Steps[name], a.Progress[name]
		run.Steps[name] = Step{Progress: progress, Type: step.Type(), Target: step.Target, Converge: step.Converge, Edges: step.Edges}
		produced = append(produced, progress.Artifacts)
	}
	run.Artifacts = spec.Merge(produced...)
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
