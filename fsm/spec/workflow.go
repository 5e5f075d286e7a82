package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"opsmesh/fsm/event"
	"opsmesh/fsm/match"
)

// MaxSteps bounds one workflow.
const MaxSteps = 20_000

// Overlap says what happens when a workflow is started while a run of it is active.
type Overlap string

// The overlap policies. The default is to queue.
const (
	OverlapQueue Overlap = "queue"
	OverlapAllow Overlap = "allow"
	OverlapSkip  Overlap = "skip"
)

// Converge says how many of a step's incoming edges must fire.
type Converge string

// The convergence modes. The default is any.
const (
	ConvergeAny Converge = "any"
	ConvergeAll Converge = "all"
)

// Workflow is a graph of steps.
type Workflow struct {
	Header
	Vars    Vars            `json:"vars,omitempty"`
	Overlap Overlap         `json:"overlap,omitempty"`
	Target  string          `json:"target,omitempty"` // for steps that name none
	Steps   map[string]Step `json:"steps"`
}

// Step is one node of a workflow.
type Step struct {
	Remote
	Job      string    `json:"job,omitempty"`
	Approval *Approval `json:"approval,omitempty"`
	Emit     *Emit     `json:"emit,omitempty"`
	Wait     *Duration `json:"wait,omitempty"`

	Converge Converge `json:"converge,omitempty"`
	Edges
}

// Edges name the steps that follow one.
type Edges struct {
	OnSuccess []string `json:"on_success,omitempty"`
	OnFailure []string `json:"on_failure,omitempty"`
	Always    []string `json:"always,omitempty"`
}

// Children lists every step that follows.
func (e Edges) Children() []string { return slices.Concat(e.OnSuccess, e.OnFailure, e.Always) }

// Approval describes a gate.
type Approval struct {
	Message      string    `json:"message,omitempty"`
	Timeout      Duration  `json:"timeout,omitempty"`
	OnTimeout    OnTimeout `json:"on_timeout,omitempty"`
	Approvers    []string  `json:"approvers,omitempty"`
	Quorum       int       `json:"quorum,omitempty"`
	SelfApproval *bool     `json:"self_approval,omitempty"`
}

// OnTimeout is how a gate that expires counts.
type OnTimeout string

// The outcomes of a timeout. The default is to reject.
const (
	TimeoutRejects  OnTimeout = "reject"
	TimeoutApproves OnTimeout = "approve"
)

// Emit describes an event that a step publishes.
type Emit struct {
	Tag  string          `json:"tag"`
	Data json.RawMessage `json:"data,omitempty"`
}

// StepType is what a step does.
type StepType string

// The step types.
const (
	StepRun      StepType = "run"
	StepFunction StepType = "function"
	StepJob      StepType = "job"
	StepApproval StepType = "approval"
	StepEmit     StepType = "emit"
	StepWait     StepType = "wait"
)

// Type tells what a checked step does.
func (s Step) Type() StepType { return s.types()[0] }

func (s Step) types() []StepType {
	var types []StepType
	note := func(kind StepType, present bool) {
		if present {
			types = append(types, kind)
		}
	}
	note(StepJob, s.Job != "")
	note(StepRun, s.Run != "")
	note(StepFunction, s.Function != "")
	note(StepApproval, s.Approval != nil)
	note(StepEmit, s.Emit != nil)
	note(StepWait, s.Wait != nil)
	return types
}

func (w *Workflow) check(p *problems) {
	p.add(w.Vars.Check(), "vars")
	p.add(OneOf("overlap", w.Overlap, OverlapQueue, OverlapAllow, OverlapSkip), "overlap")
	p.add(checkTarget(w.Target), "target")
	if len(w.Steps) == 0 || len(w.Steps) > MaxSteps {
		p.add(fmt.Errorf("a workflow has 1 to %d steps, and this has %d", MaxSteps, len(w.Steps)), "steps")
		return
	}
	names := slices.Sorted(maps.Keys(w.Steps))
	for _, name := range names {
		var found problems
		w.checkStep(name, &found)
		w.checkEdges(name, names, &found)
		for _, f := range found {
			p.add(fmt.Errorf("step %q: %w", name, f.err), append([]string{"steps", name}, f.path...)...)
		}
		if p.full() {
			return
		}
	}
	if len(*p) == 0 {
		if _, cycle := w.Order(); cycle != nil {
			p.add(fmt.Errorf("steps form a cycle: %s", strings.Join(cycle, " -> ")), "steps", cycle[0])
		}
	}
}

var stepName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.: -]{0,127}$`)

func (w *Workflow) checkStep(name string, p *problems) {
	step := w.Steps[name]
	if !stepName.MatchString(name) {
		p.add(errors.New("use up to 128 letters, digits, spaces and . _ : - in a step's name"))
	}
	p.add(OneOf("converge", step.Converge, ConvergeAny, ConvergeAll), "converge")
	if types := step.types(); len(types) != 1 {
		p.add(fmt.Errorf("give exactly one of run, function, job, approval, emit and wait; found %v", types))
		return
	}
	switch step.Type() {
	case StepRun, StepFunction, StepJob:
		step.check(p)
		if step.Job == "" && step.Target == "" && w.Target == "" {
			p.add(errors.New("target is missing: say which nodes run it, here or for the whole workflow"))
		}
		return
	case StepApproval:
		step.Approval.check(p)
	case StepEmit:
		p.add(event.CheckTag(step.Emit.Tag), "emit", "tag")
		if len(step.Emit.Data) > event.MaxData {
			p.add(errors.New("data is larger than 1 MiB"), "emit", "data")
		}
	case StepWait:
	}
	if step.Target != "" || step.Timeout != 0 || step.StartWithin != 0 || step.Args != nil || step.Vars != nil {
		p.add(fmt.Errorf("target, timeout, start_within, args and vars do not apply beside %s", step.Type()))
	}
}

func (w *Workflow) checkEdges(name string, names []string, p *problems) {
	step, seen := w.Steps[name], map[string]bool{}
	check := func(key string, children []string) {
		for _, child := range children {
			if _, exists := w.Steps[child]; !exists && !p.full() {
				p.add(Unknown("step", child, names), key)
			} else if seen[child] {
				p.add(fmt.Errorf("has two edges to %q; to follow both success and failure, use always", child), key)
			}
			seen[child] = true
		}
	}
	check("on_success", step.OnSuccess)
	check("on_failure", step.OnFailure)
	check("always", step.Always)
}

func (a *Approval) check(p *problems) {
	p.add(OneOf("on_timeout", a.OnTimeout, TimeoutRejects, TimeoutApproves), "approval", "on_timeout")
	people := len(slices.Compact(slices.Sorted(slices.Values(a.Approvers))))
	if a.Quorum < 0 || (people > 0 && a.Quorum > people) {
		p.add(fmt.Errorf("a quorum of %d cannot be met by %d approvers", a.Quorum, people), "approval", "quorum")
	}
	if len(a.Message) > 4096 {
		p.add(errors.New("message is longer than 4096 bytes"), "approval", "message")
	}
}

func checkTarget(target string) error {
	if target == "" {
		return nil
	}
	_, err := match.ParseTarget(target)
	return err
}
