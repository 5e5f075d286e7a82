package spec

import (
	"cmp"
	"errors"
)

// Placement is where a step's work happens. A playbook with an inventory runs once, on one of the target's nodes.
// Other work has either a target or an inventory.
type Placement struct{ Target, Inventory, Limit string }

// Placement places a frozen step in a run that has the given inventory.
func (w *Workflow) Placement(step Step, runInventory string) Placement {
	place := Placement{Target: step.Target, Inventory: step.Inventory, Limit: step.Limit}
	if step.OpenInventory {
		place.Inventory = cmp.Or(runInventory, place.Inventory)
	}
	switch {
	case step.Playbook != "" || place.Inventory == "":
		place.Target = cmp.Or(place.Target, w.Target)
	case place.Target != "":
		place.Inventory = ""
	}
	return place
}

func (p Placement) check(step Step) error {
	switch {
	case p.Target == "" && step.Playbook != "":
		return errors.New("target is missing: say which nodes may run ansible-playbook, here or for the whole workflow")
	case p.Target == "" && p.Inventory == "":
		return errors.New("target is missing: give the step, its job or the workflow a target or an inventory, or set ask_inventory_on_launch")
	case p.Inventory == "" && p.Limit != "" && step.Playbook == "":
		return errors.New("limit narrows an inventory, and there is none")
	}
	return nil
}
