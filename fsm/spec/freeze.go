package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Limits on nesting: its depth, and the steps of all the runs that one launch could make.
const (
	MaxNesting    = 16
	MaxTotalSteps = 100_000
)

// inventoryToCome stands for the inventory that a launch will name.
const inventoryToCome = "(given at launch)"

// Plan is all that a run refers to, as it stood at launch, so that later edits reach only later runs.
type Plan struct {
	Root        *Workflow             `cbor:"Root"`
	Nested      map[string]*Workflow  `cbor:"Nested"`
	Projects    map[string]*Project   `cbor:"Projects"`
	Inventories map[string]*Inventory `cbor:"Inventories"`

	find    Finder
	resolve Resolver
	sizes   map[[2]string]size // by workflow and inventory
}

type size struct{ steps, depth int }

func newPlan(find Finder) *Plan {
	return &Plan{
		Nested: map[string]*Workflow{}, Projects: map[string]*Project{}, Inventories: map[string]*Inventory{},
		find: find, sizes: map[[2]string]size{},
	}
}

// Resolver gives the nodes that a target matches.
type Resolver func(target string) ([]string, error)

// Definition gives the workflow with this name, or the rollout as a workflow over the nodes of now.
func Definition(name string, find Finder, resolve Resolver) (*Workflow, error) {
	if resource, err := find(KindRollout, name); err == nil {
		return resource.Rollout.Compile(resolve)
	}
	resource, err := find(KindWorkflow, name)
	return resource.Workflow, err
}

// Freeze gathers what a run of the workflow, with this inventory, needs.
func Freeze(root *Workflow, inventory string, find Finder, resolve Resolver) (*Plan, error) {
	plan := newPlan(find)
	plan.resolve = resolve
	var err error
	if plan.Root, err = plan.inline(root); err != nil {
		return nil, err
	}
	total, err := plan.walk(plan.Root, inventory, []string{root.Name})
	switch plan.find, plan.resolve, plan.sizes = nil, nil, nil; {
	case err != nil:
		return nil, err
	case total.depth > MaxNesting:
		return nil, errTooDeep
	case total.steps > MaxTotalSteps:
		return nil, fmt.Errorf("with its nested workflows it has more than %d steps", MaxTotalSteps)
	}
	return plan, nil
}

// Workflows lists the root, and then the nested workflows in no order.
func (p *Plan) Workflows() []*Workflow {
	return slices.AppendSeq([]*Workflow{p.Root}, maps.Values(p.Nested))
}

var errTooDeep = fmt.Errorf("workflows are nested more than %d deep", MaxNesting)

// inline returns a copy of the workflow in which each job step holds its template.
func (p *Plan) inline(w *Workflow) (*Workflow, error) {
	frozen := *w
	frozen.Steps = make(map[string]Step, len(w.Steps))
	for _, name := range slices.Sorted(maps.Keys(w.Steps)) {
		step := w.Steps[name]
		if step.OpenInventory = step.Inventory == ""; step.Job != "" {
			resource, err := p.find(KindJobTemplate, step.Job)
			if err == nil {
				err = step.take(resource.JobTemplate)
			}
			if err != nil {
				return nil, fmt.Errorf("step %q: %w", name, err)
			}
		}
		frozen.Steps[name] = step
	}
	return &frozen, nil
}

func (p *Plan) walk(w *Workflow, inventory string, path []string) (total size, err error) {
	if err := p.include("", inventory); err != nil {
		return total, err
	}
	for _, name := range slices.Sorted(maps.Keys(w.Steps)) {
		step := w.Steps[name]
		err := cmp.Or(p.include(step.Project, step.Inventory), p.include(step.ProjectUpdate, step.InventoryUpdate))
		var nested size
		switch {
		case err != nil:
		case step.Workflow != "":
			nested, err = p.nest(step, inventory, path)
		case step.Type().OnNodes() && step.Place.Node == "":
			err = w.Venue(step, inventory).check(step)
		}
		if errors.Is(err, errTooDeep) {
			return total, err
		} else if err != nil {
			return total, fmt.Errorf("step %q: %w", name, err)
		}
		total = size{steps: min(total.steps+1+nested.steps, MaxTotalSteps+1), depth: max(total.depth, nested.depth)}
	}
	return total, nil
}

func (p *Plan) nest(step Step, inventory string, path []string) (size, error) {
	if slices.Contains(path, step.Workflow) {
		return size{}, fmt.Errorf("recursion: %s -> %s", strings.Join(path, " -> "), step.Workflow)
	} else if len(path) > MaxNesting {
		return size{}, errTooDeep
	}
	if p.Nested[step.Workflow] == nil {
		child, err := Definition(step.Workflow, p.find, p.resolve)
		if err == nil {
			p.Nested[step.Workflow], err = p.inline(child)
		}
		if err != nil {
			return size{}, err
		}
	}
	child := p.Nested[step.Workflow]
	if step.Inventory != "" && !child.AskInventory {
		return size{}, fmt.Errorf("%s does not set ask_inventory_on_launch", child.Ref())
	}
	key := [2]string{child.Name, child.InventoryWithin(step, inventory)}
	if _, known := p.sizes[key]; !known {
		nested, err := p.walk(child, key[1], append(slices.Clip(path), child.Name))
		if err != nil {
			return size{}, err
		}
		p.sizes[key] = size{steps: nested.steps, depth: nested.depth + 1}
	}
	return p.sizes[key], nil
}

// include adds a project and an inventory, either of which may be unnamed.
func (p *Plan) include(project, inventory string) error {
	if project != "" {
		resource, err := p.find(KindProject, project)
		if err != nil {
			return err
		}
		p.Projects[project] = resource.Project
	}
	if inventory == "" || inventory == inventoryToCome || p.Inventories[inventory] != nil {
		return nil
	}
	resource, err := p.find(KindInventory, inventory)
	if err != nil {
		return err
	}
	p.Inventories[inventory] = resource.Inventory
	return resource.Inventory.includeProjects(p)
}

// InventoryWithin is the inventory of this workflow's run when a step of a run with the given one starts it.
func (w *Workflow) InventoryWithin(step Step, outer string) string {
	if w.AskInventory {
		return cmp.Or(outer, step.Inventory, w.Inventory)
	}
	return w.Inventory
}
