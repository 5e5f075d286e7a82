package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"opsmesh/fsm/spec/param"
)

// Place is where in a rollout a step stands.
type Place struct {
	Stage  string `json:"stage,omitempty"`
	Group  string `json:"group,omitempty"`
	Node   string `json:"node,omitempty"`
	Timing string `json:"timing,omitempty" doc:"For a gate: before or after."`
}

// Path names the stage or group.
func (p Place) Path() string {
	if p.Group == "" {
		return p.Stage
	}
	return p.Stage + "/" + p.Group
}

// Pool limits the nodes of a stage or group: how many work at once, and how many may fail.
type Pool struct {
	Place
	Concurrency int `cbor:"Concurrency"`
	Budget      int `cbor:"Budget"`
}

// compiler adds steps behind a frontier: the steps that must all have ended before the next ones start.
type compiler struct {
	workflow *Workflow
	rollout  *Rollout
}

// Compile gives the rollout as a workflow. Its steps are named stage/group/node; a step named as a stage or group
// marks its end; and the gates and waits are named as in stage:before, stage/group:after and stage:wait.
func (r *Rollout) Compile(resolve Resolver) (*Workflow, error) {
	c := compiler{rollout: r, workflow: &Workflow{Header: r.Header, Launching: r.Launching, Steps: map[string]Step{}}}
	taken := map[string]bool{}
	var frontier []string
	for _, stage := range r.Stages {
		place := Place{Stage: stage.Name}
		frontier = c.hold(frontier, c.gates(place, "before", stage.Before))
		var groupEnds []string
		total := 0
		for _, group := range stage.Groups {
			nodes, err := resolve(group.Target)
			if err != nil {
				return nil, fmt.Errorf("stage %q, group %q: %w", stage.Name, group.Name, err)
			}
			nodes = slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return taken[node] })
			for _, node := range nodes {
				taken[node] = true
			}
			total += len(nodes)
			groupEnds = append(groupEnds, c.group(frontier, stage, group, nodes)...)
		}
		c.pool(place, total, stage.MaxConcurrency, cmp.Or(stage.MaxAllowedFailures, "100%")) // without one, the groups' budgets decide
		after := c.gates(place, "after", stage.After)
		if stage.Wait > 0 {
			after = append(after, c.add(stage.Name+":wait", Step{Wait: new(stage.Wait), Place: place}))
		}
		frontier = c.end(c.hold(groupEnds, after), place)
	}
	return c.workflow, nil
}

func (c compiler) group(frontier []string, stage Stage, group Group, nodes []string) []string {
	place := Place{Stage: stage.Name, Group: group.Name}
	frontier = c.hold(frontier, c.gates(place, "before", group.Before))
	steps := make([]string, len(nodes))
	for i, node := range nodes {
		steps[i] = c.add(place.Path()+"/"+node, Step{
			Job: c.rollout.Job, Remote: Remote{Target: group.Target, StartWithin: c.rollout.StartWithin},
			Place: Place{Stage: stage.Name, Group: group.Name, Node: node},
		})
	}
	budget := param.Share("0")
	if stage.MaxAllowedFailures != "" {
		budget = "100%" // the stage's budget decides
	}
	c.pool(place, len(nodes), cmp.Or(group.MaxConcurrency, "1"), cmp.Or(group.MaxAllowedFailures, budget))
	return c.end(c.hold(c.hold(frontier, steps), c.gates(place, "after", group.After)), place)
}

func (c compiler) pool(place Place, nodes int, concurrency, failures param.Share) {
	pool := Pool{Place: place}
	pool.Concurrency, _ = concurrency.Concurrency(nodes) // both were checked when they were parsed
	pool.Budget, _ = failures.Budget(nodes)
	c.workflow.Pools = append(c.workflow.Pools, pool)
}

func (c compiler) add(name string, step Step) string {
	step.Converge = ConvergeAll
	c.workflow.Steps[name] = step
	return name
}

func (c compiler) gates(place Place, timing string, approvals []Approval) (names []string) {
	place.Timing = timing
	for i, approval := range approvals {
		name := place.Path() + ":" + timing
		if len(approvals) > 1 {
			name += "-" + strconv.Itoa(i+1)
		}
		names = append(names, c.add(name, Step{Approval: &approval, Place: place}))
	}
	return names
}

func (c compiler) end(frontier []string, place Place) []string {
	return c.hold(frontier, []string{c.add(place.Path(), Step{Place: place})})
}

// hold puts steps behind the frontier, and returns the new frontier. A node's failure is judged by its pools, so
// its edges always fire.
func (c compiler) hold(frontier, steps []string) []string {
	if len(steps) == 0 {
		return frontier
	}
	for _, name := range frontier {
		parent := c.workflow.Steps[name]
		if parent.Place.Node != "" {
			parent.Always = append(parent.Always, steps...)
		} else {
			parent.OnSuccess = append(parent.OnSuccess, steps...)
		}
		c.workflow.Steps[name] = parent
	}
	return steps
}
