package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxGatesAtOnce = 10

// Rollout runs one job over nodes, stage by stage.
type Rollout struct {
	Header
	Launching
	Job         string   `json:"job"`
	StartWithin Duration `json:"start_within,omitempty"`
	Stages      []Stage  `json:"stages"`
}

// Level is what stages and groups share.
type Level struct {
	Name               string     `json:"name"`
	Before             []Approval `json:"before,omitempty"`
	After              []Approval `json:"after,omitempty"`
	MaxConcurrency     Share      `json:"max_concurrency,omitempty"`
	MaxAllowedFailures Share      `json:"max_allowed_failures,omitempty"`
}

// Stage is groups that run side by side.
type Stage struct {
	Level
	Groups []Group  `json:"groups"`
	Wait   Duration `json:"wait,omitempty"`
}

// Group is the nodes of a target that no earlier group has.
type Group struct {
	Level
	Target string `json:"target"`
}

// Share is a count, or a percentage such as 25%.
type Share string

func (s Share) parse() (number int, percent bool, err error) {
	digits, percent := strings.CutSuffix(string(s), "%")
	if number, err = strconv.Atoi(digits); err != nil || number < 0 || (percent && number > 100) {
		return 0, false, fmt.Errorf("%q is neither a count nor a percentage", string(s))
	}
	return number, percent, nil
}

// Concurrency is the share of total as a limit on work at once: rounded down, but at least one. No share is all.
func (s Share) Concurrency(total int) (int, error) {
	if s == "" {
		return max(1, total), nil
	}
	number, percent, err := s.parse()
	switch {
	case err == nil && number == 0:
		return 0, fmt.Errorf("with %s at once nothing would run", s)
	case percent:
		return max(1, number*total/100), nil
	}
	return number, err
}

// budget is the share of total as failures to tolerate, rounded up.
func (s Share) budget(total int) (int, error) {
	number, percent, err := s.parse()
	if percent {
		return (number*total + 99) / 100, nil
	}
	return number, err
}

var levelName = nameRule{regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`), 64}

func (l Level) check(p *problems, taken map[string]bool) {
	if !levelName.MatchString(l.Name) || taken[l.Name] {
		p.add(errors.New("give it a name of its own, of up to 64 letters, digits and . _ -"), "name")
	}
	taken[l.Name] = true
	_, err := l.MaxConcurrency.Concurrency(1)
	p.add(err, "max_concurrency")
	_, err = cmp.Or(l.MaxAllowedFailures, "0").budget(1)
	p.add(err, "max_allowed_failures")
	if max(len(l.Before), len(l.After)) > maxGatesAtOnce {
		p.add(fmt.Errorf("before and after each take at most %d gates", maxGatesAtOnce))
	}
	for _, gate := range slices.Concat(l.Before, l.After) {
		gate.check(p)
	}
}

func (r *Rollout) check(p *problems) {
	r.Launching.check(p)
	if r.Job == "" || len(r.Stages) == 0 {
		p.add(errors.New("a rollout needs a job and stages"))
	}
	stages := map[string]bool{}
	for i, stage := range r.Stages {
		p.within(fmt.Sprintf("stage %q", stage.Name), []string{"stages", strconv.Itoa(i)}, func(p *problems) {
			if stage.check(p, stages); len(stage.Groups) == 0 || len(stage.Groups) > 256 {
				p.add(errors.New("a stage has 1 to 256 groups"))
			}
			groups := map[string]bool{}
			for j, group := range stage.Groups {
				p.within(fmt.Sprintf("group %q", group.Name), []string{"groups", strconv.Itoa(j)}, func(p *problems) {
					if group.check(p, groups); group.Target == "" {
						p.add(errors.New("target is missing"))
					}
					p.add(checkTarget(group.Target), "target")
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
