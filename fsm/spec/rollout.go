package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/meta"
	"opsmesh/fsm/spec/param"
)

const maxGatesAtOnce = 10

// Rollout runs one job over nodes, stage by stage.
type Rollout struct {
	meta.Header
	Launching
	Job         string         `json:"job"`
	StartWithin param.Duration `json:"start_within,omitempty"`
	Stages      []Stage        `json:"stages"`
}

// Level is what stages and groups share.
type Level struct {
	Name               string      `json:"name"`
	Before             []Approval  `json:"before,omitempty"`
	After              []Approval  `json:"after,omitempty"`
	MaxConcurrency     param.Share `json:"max_concurrency,omitempty"`
	MaxAllowedFailures param.Share `json:"max_allowed_failures,omitempty"`
}

// Stage is groups that run side by side.
type Stage struct {
	Level
	Groups []Group        `json:"groups"`
	Wait   param.Duration `json:"wait,omitempty"`
}

// Group is the nodes of a target that no earlier group has.
type Group struct {
	Level
	Target string `json:"target"`
}

var levelName = check.NewNameRule(`^[\pL\pN_][\pL\pN_.-]*$`, 64)

func (l Level) check(p *check.Problems, taken map[string]bool) {
	if !levelName.MatchString(l.Name) || taken[l.Name] {
		p.Add(errors.New("give it a name of its own, of up to 64 letters, digits and . _ -"), "name")
	}
	taken[l.Name] = true
	_, err := l.MaxConcurrency.Concurrency(1)
	p.Add(err, "max_concurrency")
	_, err = cmp.Or(l.MaxAllowedFailures, "0").Budget(1)
	p.Add(err, "max_allowed_failures")
	if max(len(l.Before), len(l.After)) > maxGatesAtOnce {
		p.Add(fmt.Errorf("before and after each take at most %d gates", maxGatesAtOnce))
	}
	for _, gate := range slices.Concat(l.Before, l.After) {
		gate.check(p)
	}
}

// Check finds what is wrong with the resource alone.
func (r *Rollout) Check(p *check.Problems) {
	r.check(p)
	if r.Job == "" || len(r.Stages) == 0 {
		p.Add(errors.New("a rollout needs a job and stages"))
	}
	stages := map[string]bool{}
	for i, stage := range r.Stages {
		p.Within(fmt.Sprintf("stage %q", stage.Name), []string{"stages", strconv.Itoa(i)}, func(p *check.Problems) {
			if stage.check(p, stages); len(stage.Groups) == 0 || len(stage.Groups) > 256 {
				p.Add(errors.New("a stage has 1 to 256 groups"))
			}
			groups := map[string]bool{}
			for j, group := range stage.Groups {
				p.Within(fmt.Sprintf("group %q", group.Name), []string{"groups", strconv.Itoa(j)}, func(p *check.Problems) {
					if group.check(p, groups); group.Target == "" {
						p.Add(errors.New("target is missing"))
					}
					p.Add(check.Target(group.Target), "target")
				})
			}
		})
	}
}

func (r *Rollout) checkReferences(find Finder) error {
	if _, err := find(KindWorkflow, r.Name); err == nil {
		return fmt.Errorf("a Workflow is also named %q, and \"run start\" could not tell them apart", r.Name)
	}
	resource, err := find(KindJobTemplate, r.Job)
	if err == nil && resource.JobTemplate.Playbook != "" && resource.JobTemplate.Inventory != "" {
		return fmt.Errorf("%s runs a playbook on an inventory, but a rollout runs its job on each node, against that node", resource.Header().Ref())
	}
	return err
}
