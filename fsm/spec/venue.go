package spec

import (
	"cmp"
	"errors"
)

// Venue is where a step's work happens. A playbook with an inventory runs once, on one of the target's nodes.
// Other work has either a target or an inventory.
type Venue struct{ Target, Inventory, Limit string }

// Venue places a frozen step in a run that has the given inventory.
func (w *Workflow) Venue(step Step, runInventory string) Venue {
	venue := Venue{Target: step.Target, Inventory: step.Inventory, Limit: step.Limit}
	if step.OpenInventory {
		venue.Inventory = cmp.Or(runInventory, venue.Inventory)
	}
	switch {
	case step.Playbook != "" || venue.Inventory == "":
		venue.Target = cmp.Or(venue.Target, w.Target)
	case venue.Target != "":
		venue.Inventory = ""
	}
	return venue
}

func (v Venue) check(step Step) error {
	switch {
	case v.Target == "" && step.Playbook != "":
		return errors.New("target is missing: say which nodes may run ansible-playbook, here or for the whole workflow")
	case v.Target == "" && v.Inventory == "":
		return errors.New("target is missing: give the step, its job or the workflow a target or an inventory, or set ask_inventory_on_launch")
	case v.Inventory == "" && v.Limit != "" && step.Playbook == "":
		return errors.New("limit narrows an inventory, and there is none")
	}
	return nil
}
