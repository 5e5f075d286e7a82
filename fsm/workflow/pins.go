package workflow

import (
	"maps"
	"slices"

	"opsmesh/fsm/project"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/hostlist"
)

// pin notes the revisions and hosts of now. For those that are missing or must be fresh, and that the workflow does
// not update itself, it puts update steps before all others.
func (m *Machine) pin(plan *spec.Plan) Pins {
	pins := Pins{Revisions: map[string]project.Revision{}, Hosts: map[string]hostlist.Hosts{}}
	ownProjects, ownInventories := map[string]bool{}, map[string]bool{}
	for _, w := range plan.Workflows() {
		for _, step := range w.Steps {
			ownProjects[step.ProjectUpdate], ownInventories[step.InventoryUpdate] = true, true
		}
	}
	var updates []spec.Step
	for _, name := range slices.Sorted(maps.Keys(plan.Projects)) {
		revision, known := m.peers.Projects.Revision(name)
		if known {
			pins.Revisions[name] = revision
		}
		if !ownProjects[name] && (!known || plan.Projects[name].UpdateOnLaunch) {
			updates = append(updates, spec.Step{ProjectUpdate: name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Inventories)) {
		hosts, known := m.peers.Projects.Hosts(plan.Inventories[name])
		if known {
			pins.Hosts[name] = hosts
		}
		if !ownInventories[name] && (!known || plan.Inventories[name].UpdateOnLaunch) {
			updates = append(updates, spec.Step{InventoryUpdate: name})
		}
	}
	prepend(plan.Root, updates)
	return pins
}

func prepend(w *spec.Workflow, updates []spec.Step) {
	if len(updates) == 0 {
		return
	}
	roots := maps.Clone(w.Steps)
	for _, step := range w.Steps {
		for _, child := range step.Children() {
			delete(roots, child)
		}
	}
	next := slices.Sorted(maps.Keys(roots))
	for _, update := range slices.Backward(updates) {
		// No user's step can have parentheses in its name.
		name := "(project " + update.ProjectUpdate + ")"
		if update.InventoryUpdate != "" {
			name = "(inventory " + update.InventoryUpdate + ")"
		}
		update.OnSuccess, next = next, []string{name}
		w.Steps[name] = update
	}
}

func (m *Machine) pinnedTrees() map[string]bool {
	trees := map[string]bool{}
	for _, pins := range m.pins.Unordered() {
		for _, revision := range pins.Revisions {
			trees[revision.Tree] = true
		}
	}
	return trees
}
