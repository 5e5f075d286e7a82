package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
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

// Launching is how a workflow or a rollout takes its input.
type Launching struct {
	Vars    Vars    `json:"vars,omitempty"`
	Survey  Survey  `json:"survey,omitempty"`
	Overlap Overlap `json:"overlap,omitempty"`
	// AskVariables, if false, takes no variables at launch but the survey's.
	AskVariables *bool `json:"ask_variables_on_launch,omitempty"`
}

func (l Launching) check(p *problems) {
	p.add(l.Vars.Check(), "vars")
	p.add(OneOf("overlap", l.Overlap, OverlapQueue, OverlapAllow, OverlapSkip), "overlap")
	l.Survey.check(p)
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

// Workflow is a graph of steps.
type Workflow struct {
	Header
	Launching
	// Target and Inventory are for the steps that name none.
	Target       string          `json:"target,omitempty"`
	Inventory    string          `json:"inventory,omitempty"`
	AskInventory bool            `json:"ask_inventory_on_launch,omitempty"`
	Steps        map[string]Step `json:"steps"`

	// Pools are the limits of a rollout's stages and groups.
	Pools []Pool `json:"-" cbor:"pools,omitempty"`
}

func (w *Workflow) check(p *problems) {
	w.Launching.check(p)
	p.add(checkTarget(w.Target), "target")
	if len(w.Steps) == 0 || len(w.Steps) > MaxSteps {
		p.add(fmt.Errorf("a workflow has 1 to %d steps, and this has %d", MaxSteps, len(w.Steps)), "steps")
		return
	}
	names := slices.Sorted(maps.Keys(w.Steps))
	for _, name := range names {
		p.within(fmt.Sprintf("step %q", name), []string{"steps", name}, func(p *problems) {
			if !stepName.MatchString(name) {
				p.add(errors.New("use up to 128 letters, digits, spaces and . _ : - in a step's name"))
			}
			w.Steps[name].check(p)
			w.checkEdges(name, names, p)
		})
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

func (w *Workflow) checkReferences(find Finder) error {
	inventory := w.Inventory
	if w.AskInventory && inventory == "" {
		inventory = inventoryToCome
	}
	_, err := Freeze(w, inventory, find, func(string) ([]string, error) { return nil, nil }) // nodes may join before a launch
	return err
}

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
func (l Launching) Take(given Vars, byPerson bool) (Vars, error) {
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
		given = Merge(defaults, given)
	}
	answered, err := l.Survey.Answer(given)
	return Merge(defaults, answered), cmp.Or(err, answered.Check())
}
