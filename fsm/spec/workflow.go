package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/dag"
	"opsmesh/fsm/spec/meta"
)

// MaxSteps bounds one workflow.
const MaxSteps = 20_000

// Workflow is a graph of steps.
type Workflow struct {
	meta.Header
	Launching
	// Target and Inventory are for the steps that name none.
	Target       string          `json:"target,omitempty"`
	Inventory    string          `json:"inventory,omitempty"`
	AskInventory bool            `json:"ask_inventory_on_launch,omitempty"`
	Steps        map[string]Step `json:"steps"`

	// Pools are the limits of a rollout's stages and groups.
	Pools []Pool `json:"-" cbor:"pools,omitempty"`
}

// Order lists the steps so that each comes after all its parents, or else returns one cycle.
func (w *Workflow) Order() (order, cycle []string) { return dag.ParentsFirst(w.Steps, Step.Children) }

// Check finds what is wrong with the resource alone.
func (w *Workflow) Check(p *check.Problems) {
	w.check(p)
	p.Add(check.Target(w.Target), "target")
	if len(w.Steps) == 0 || len(w.Steps) > MaxSteps {
		p.Add(fmt.Errorf("a workflow has 1 to %d steps, and this has %d", MaxSteps, len(w.Steps)), "steps")
		return
	}
	names := slices.Sorted(maps.Keys(w.Steps))
	for _, name := range names {
		p.Within(fmt.Sprintf("step %q", name), []string{"steps", name}, func(p *check.Problems) {
			if !stepName.MatchString(name) {
				p.Add(errors.New("use up to 128 letters, digits, spaces and . _ : - in a step's name"))
			}
			w.Steps[name].check(p)
			w.checkEdges(name, names, p)
		})
		if p.Full() {
			return
		}
	}
	if len(*p) == 0 {
		if _, cycle := w.Order(); cycle != nil {
			p.Add(fmt.Errorf("steps form a cycle: %s", strings.Join(cycle, " -> ")), "steps", cycle[0])
		}
	}
}

func (w *Workflow) checkEdges(name string, names []string, p *check.Problems) {
	step, seen := w.Steps[name], map[string]bool{}
	check := func(key string, children []string) {
		for _, child := range children {
			if _, exists := w.Steps[child]; !exists && !p.Full() {
				p.Add(check.Unknown("step", child, names), key)
			} else if seen[child] {
				p.Add(fmt.Errorf("has two edges to %q; to follow both success and failure, use always", child), key)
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
