package spec

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"opsmesh/fsm/budget"
	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/meta"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/recurrence"
)

// Schedule starts a workflow, a rollout or a job template at set times.
type Schedule struct {
	meta.Header
	Workflow string `json:"workflow"`
	Cron     string `json:"cron,omitempty"`
	RRule    string `json:"rrule,omitempty"`
	Timezone string `json:"timezone,omitempty"`
	// Grace is how late an occurrence may still start.
	Grace     param.Duration `json:"grace,omitempty"`
	Enabled   *bool          `json:"enabled,omitempty"`
	Vars      param.Vars     `json:"vars,omitempty"`
	Inventory string         `json:"inventory,omitempty"`
}

// Lateness is the grace, or its default.
func (s *Schedule) Lateness() time.Duration { return cmp.Or(time.Duration(s.Grace), 10*time.Minute) }

// Active reports whether the schedule is enabled.
func (s *Schedule) Active() bool { return s.Enabled == nil || *s.Enabled }

// Recurrence gives the schedule's times.
func (s *Schedule) Recurrence() recurrence.Spec {
	return recurrence.Spec{Cron: s.Cron, RRule: s.RRule, Timezone: s.Timezone}
}

// Check finds what is wrong with the resource alone.
func (s *Schedule) Check(p *check.Problems) { s.CheckWithin(budget.New(context.Background()), p) }

// CheckWithin is Check under a budget that other resources share.
func (s *Schedule) CheckWithin(b *budget.Budget, p *check.Problems) {
	p.Add(s.Vars.CheckGiven(), "vars")
	key := "cron"
	if s.RRule != "" {
		key = "rrule"
	}
	p.Add(s.Recurrence().Check(b), key)
}

func (s *Schedule) checkReferences(find Finder) error {
	w, err := Launchable(s.Workflow, find, standIns())
	if err != nil {
		return err
	}
	if _, err := w.Take(s.Vars, Launcher{Admin: true}); err != nil {
		return err
	}
	if s.Inventory != "" && !w.AskInventory {
		return fmt.Errorf("%s does not set ask_inventory_on_launch", s.Workflow)
	}
	_, err = Freeze(w, RunSite{Inventory: cmp.Or(s.Inventory, w.Inventory)}, find, standIns())
	return err
}
