package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/param"
)

// Overlap says what happens when a workflow is started while a run of it is active.
type Overlap string

// The overlap policies. The default is to queue.
const (
	OverlapQueue Overlap = "queue"
	OverlapAllow Overlap = "allow"
	OverlapSkip  Overlap = "skip"
)

// Launching is how a workflow or a rollout takes its input.
type Launching struct {
	Vars    param.Vars   `json:"vars,omitempty"`
	Survey  param.Survey `json:"survey,omitempty"`
	Overlap Overlap      `json:"overlap,omitempty"`
	// AskVariables, if false, takes no variables at launch but the survey's.
	AskVariables *bool `json:"ask_variables_on_launch,omitempty"`
}

func (l Launching) check(p *check.Problems) {
	p.Add(l.Vars.Check(), "vars")
	p.Add(check.OneOf("overlap", l.Overlap, OverlapQueue, OverlapAllow, OverlapSkip), "overlap")
	l.Survey.Check(p)
}

// Refuses says why a variable may not be given at launch, or nothing.
func (l Launching) Refuses(name string) error {
	_, declared := l.Vars[name]
	switch {
	case l.Survey.Asks(name):
	case l.AskVariables != nil && !*l.AskVariables:
		return fmt.Errorf("variable %q is not in the survey, and ask_variables_on_launch is false", name)
	case SteersAnsible(name) && !declared:
		return fmt.Errorf("variable %q could make Ansible run any command, so it must be declared in vars or the survey", name)
	}
	return nil
}

// SteersAnsible reports whether a variable says how Ansible connects and what it executes.
func SteersAnsible(name string) bool { return strings.HasPrefix(name, "ansible_") }

// FindLaunching looks up the workflow or rollout with this name.
func FindLaunching(find Finder, name string) (Launching, error) {
	if resource, err := find(KindRollout, name); err == nil {
		return resource.Rollout.Launching, nil
	}
	resource, err := find(KindWorkflow, name)
	if err != nil {
		return Launching{}, err
	}
	return resource.Workflow.Launching, nil
}

// Take checks the variables of a launch, and adds the survey's defaults. As in AWX, a default does not excuse a
// person from a required question.
func (l Launching) Take(given param.Vars, byPerson bool) (param.Vars, error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if err := l.Refuses(name); err != nil {
			return nil, err
		}
	}
	if exposed := l.Survey.Exposed(given); len(exposed) > 0 {
		return nil, fmt.Errorf("%q is a password, which would be readable by all here: give the step a secret instead", exposed[0])
	}
	defaults := l.Survey.Defaults()
	if !byPerson {
		given = param.Merge(defaults, given)
	}
	answered, err := l.Survey.Answer(given)
	return param.Merge(defaults, answered), cmp.Or(err, answered.Check())
}
