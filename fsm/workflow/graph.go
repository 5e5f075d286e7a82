package workflow

import (
	"encoding/json"
	"maps"
	"slices"

	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
)

// graph is a live run's steps with the counts that decide, in constant time for each edge, what runs next.
// All of it is derived from the plan and the steps' progress.
type graph struct {
	order  []*vertex
	byName map[string]*vertex
	counts map[StepState]int
	pools  map[string][]*pool // by stage
}

type vertex struct {
	name     string
	rank     int
	spec     spec.Step
	progress Progress

	parents        []*vertex
	settled, fired int // of the incoming edges
	passesOn       artifacts
	gate           *vertex // the last gate at or before this step, once it has ended
	pools          []*pool // of a rollout's node: its group's and its stage's
	queued         bool    // in its group's pool
}

func newGraph(plan *spec.Workflow, inherited param.Vars) *graph {
	names, _ := plan.Order()
	g := &graph{byName: make(map[string]*vertex, len(names)), counts: map[StepState]int{StepPending: len(names)}}
	for rank, name := range names {
		v := &vertex{name: name, rank: rank, spec: plan.Steps[name], progress: Progress{State: StepPending}}
		g.order, g.byName[name] = append(g.order, v), v
	}
	for _, v := range g.order {
		for _, child := range v.spec.Children() {
			g.byName[child].parents = append(g.byName[child].parents, v)
		}
	}
	start := &vertex{passesOn: artifacts{}.with(inherited, -1)}
	for _, v := range g.order {
		if len(v.parents) == 0 {
			v.parents, v.settled, v.fired = []*vertex{start}, 1, 1
		}
	}
	g.addPools(plan.Pools)
	return g
}

// set records a step's progress. If that settles the step, it returns the steps that follow.
func (g *graph) set(v *vertex, progress Progress) (children []*vertex) {
	g.counts[v.progress.State]--
	g.counts[progress.State]++
	for _, p := range v.pools {
		p.count(v.progress.State, -1)
		p.count(progress.State, +1)
	}
	v.progress, v.queued = progress, v.queued && progress.State == StepPending
	if !progress.State.Settled() {
		return nil
	}
	ran := progress.State != StepSkipped || progress.Bypassed
	if ran {
		v.passesOn = v.inherited().with(progress.Artifacts, v.rank)
		if v.gate = v.lastGate(); v.spec.Approval != nil {
			v.gate = v
		}
	}
	follow := func(names []string, fires bool) {
		for _, name := range names {
			child := g.byName[name]
			if child.settled++; fires {
				child.fired++
			}
			children = append(children, child)
		}
	}
	follow(v.spec.OnSuccess, ran && !progress.State.unsuccessful())
	follow(v.spec.OnFailure, progress.State.unsuccessful())
	follow(v.spec.Always, ran)
	return children
}

// due says whether a pending step is to run now, or to be skipped. As in AWX, "any" is no race: it waits for
// every parent, while "all" gives up at the first edge that does not fire.
func (v *vertex) due() (run, skip bool) {
	switch {
	case v.progress.State != StepPending || v.queued:
		return false, false
	case v.fired == len(v.parents):
		return true, false
	case v.spec.Converge == spec.ConvergeAll:
		return false, v.fired < v.settled
	case v.settled < len(v.parents):
		return false, false
	}
	return v.fired > 0, v.fired == 0
}

func (v *vertex) lastGate() (last *vertex) {
	for _, parent := range v.parents {
		if parent.gate != nil && (last == nil || parent.gate.rank > last.rank) {
			last = parent.gate
		}
	}
	return last
}

func (g *graph) open() int {
	return g.counts[StepPending] + g.counts[StepRunning] + g.counts[StepWaiting]
}

// outcome judges a graph whose steps have all settled, and names the step to blame.
func (g *graph) outcome() (RunState, *vertex) {
	unhandled := func(v *vertex) bool {
		return v.progress.State.unsuccessful() && len(v.spec.OnFailure)+len(v.spec.Always) == 0
	}
	if i := slices.IndexFunc(g.order, unhandled); i >= 0 {
		return RunFailed, g.order[i]
	}
	if i := slices.IndexFunc(g.order, func(v *vertex) bool { return v.progress.State.unsuccessful() || v.progress.Tainted }); i >= 0 {
		return RunError, g.order[i]
	}
	return RunSuccess, nil
}

// artifacts remember the rank of the step that made each value. The highest rank wins a merge, so the result does
// not depend on timing, and an old value carried along one branch never hides a newer one from another.
// A set is shared between steps, and never changed.
type artifacts map[string]artifact

type artifact struct {
	value json.RawMessage
	rank  int
}

func (v *vertex) inherited() artifacts {
	if len(v.parents) == 1 {
		return v.parents[0].passesOn
	}
	merged := artifacts{}
	for _, parent := range v.parents {
		for name, candidate := range parent.passesOn {
			if held, taken := merged[name]; !taken || candidate.rank > held.rank {
				merged[name] = candidate
			}
		}
	}
	return merged
}

func (a artifacts) with(produced param.Vars, rank int) artifacts {
	if len(produced) == 0 {
		return a
	}
	merged := make(artifacts, len(a)+len(produced))
	maps.Copy(merged, a)
	for name, value := range produced {
		merged[name] = artifact{value: value, rank: rank}
	}
	return merged
}

func (a artifacts) vars() param.Vars {
	vars := make(param.Vars, len(a))
	for name, held := range a {
		// A node must not choose what Ansible executes on another.
		if !spec.SteersAnsible(name) {
			vars[name] = held.value
		}
	}
	return vars
}
