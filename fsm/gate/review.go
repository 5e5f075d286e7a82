package gate

import (
	"encoding/json"
	"fmt"
	"strings"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
)

// Review is what an approver needs to know. Its secrets are masked.
type Review struct {
	Vars      []Value      `json:"vars,omitempty" doc:"The run's variables, first those that were set at launch."`
	Artifacts []Value      `json:"artifacts,omitempty"`
	Before    []Past       `json:"before,omitempty" doc:"All steps that have failed, and then those that led here, nearest first."`
	Follows   []Next       `json:"follows,omitempty" doc:"The steps that an approval lets go, up to the next gates."`
	Changes   []string     `json:"changes,omitempty" doc:"What differs from the run that this one resumes."`
	Options   spec.Options `json:"options,omitzero" doc:"The limit, tags, branch and check mode of the launch."`
	Abridged  bool         `json:"abridged,omitempty" doc:"Some was left out. Reading the pending gate by its id gives up to 32 MiB."`
}

// Len counts the review's entries.
func (r Review) Len() int { return len(r.Vars) + len(r.Artifacts) + len(r.Before) + len(r.Follows) }

// Who has set a variable that an admin wrote in a resource.
const (
	ByWorkflow = "the workflow"
	ByDefault  = "the survey's default"
)

// Value is a variable or an artifact.
type Value struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
	SetBy string          `json:"set_by" doc:"A user, a rule, a schedule, the workflow or the survey's default. For an artifact, its step."`
	Cut   bool            `json:"cut,omitempty" doc:"The value is only the start of the real one's JSON."`
}

// Written reports whether a variable has the value that an admin wrote in the workflow.
func (v Value) Written() bool { return v.SetBy == ByWorkflow || v.SetBy == ByDefault }

// Past is a step that has ended.
type Past struct {
	Run    string `json:"run"`
	Step   string `json:"step"`
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
}

// Next is a step that waits behind a gate.
type Next struct {
	Workflow    string        `json:"workflow"`
	Step        string        `json:"step"`
	Type        spec.StepType `json:"type"`
	Runs        string        `json:"runs,omitempty" doc:"The job template or workflow that the step names."`
	When        string        `json:"when,omitempty"`
	Description string        `json:"description,omitempty"`

	Target    string `json:"target,omitempty"`
	Inventory string `json:"inventory,omitempty"`
	Limit     string `json:"limit,omitempty"`

	Script   string   `json:"script,omitempty"`
	Playbook string   `json:"playbook,omitempty"`
	Function string   `json:"function,omitempty"`
	Args     []string `json:"args,omitempty"`
	Project  string   `json:"project,omitempty"`
	Revision string   `json:"revision,omitempty"`

	Vars    param.Vars `json:"vars,omitempty" doc:"The step's own variables."`
	User    string     `json:"user,omitempty" doc:"The account on the node."`
	Env     param.Vars `json:"env,omitempty" doc:"The texts that it sets in the environment."`
	Secrets []string   `json:"secret_names,omitempty" doc:"The names of the secrets that it gets."`
}

// Summary says on one line what the step does, and where, but for its script.
func (n Next) Summary() string {
	var parts []string
	add := func(label, value string) {
		if value != "" {
			parts = append(parts, strings.TrimSpace(label+" "+value))
		}
	}
	add(string(n.Type), n.Runs)
	add("playbook", n.Playbook)
	add("", strings.Join(append([]string{n.Function}, n.Args...), " "))
	if len(parts) == 0 {
		add("", string(n.Type))
	}
	add("of project", strings.TrimSuffix(fmt.Sprintf("%s at %.12s", n.Project, n.Revision), " at "))
	add("on", n.Target)
	add("for inventory", n.Inventory)
	add("limited to", n.Limit)
	add("as", n.User)
	add("when", n.When)
	if len(n.Env) > 0 {
		add("with env", string(core.JSON(n.Env)))
	}
	if len(n.Vars) > 0 {
		add("with", string(core.JSON(n.Vars)))
	}
	add("with the secrets", strings.Join(n.Secrets, ", "))
	return strings.Join(parts, " ")
}

// Name gives the step's name as seen from a gate of the given workflow.
func (n Next) Name(from string) string {
	if n.Workflow == from {
		return n.Step
	}
	return n.Step + " of " + n.Workflow
}

// Name gives the step's name as seen from a gate of the given run.
func (p Past) Name(from string) string {
	if p.Run == from {
		return p.Step
	}
	return p.Step + " of run " + p.Run
}
