package workflow

import (
	"fmt"

	"opsmesh/fsm/spec"
)

// pool counts the nodes of a rollout's stage or group.
type pool struct {
	spec.Pool
	running, failed int
	queue           []*vertex // of a group: its nodes that wait for a place
}

func (g *graph) addPools(specs []spec.Pool) {
	g.pools = map[string][]*pool{}
	byPath := map[string]*pool{}
	for _, limits := range specs {
		byPath[limits.Path()] = &pool{Pool: limits}
		g.pools[limits.Stage] = append(g.pools[limits.Stage], byPath[limits.Path()])
	}
	for _, v := range g.order {
		if place := v.spec.Place; place.Node != "" {
			v.pools = []*pool{byPath[place.Path()], byPath[place.Stage]}
		}
	}
}

func (p *pool) count(state StepState, change int) {
	if state == StepRunning {
		p.running += change
	} else if state.unsuccessful() {
		p.failed += change
	}
}

func (v *vertex) enqueue() { v.queued, v.pools[0].queue = true, append(v.pools[0].queue, v) }

// fillPools starts a stage's waiting nodes while their group and the stage have places.
func (m *Machine) fillPools(r *run, stage string) {
	for _, group := range r.graph.pools[stage] {
		for ; len(group.queue) > 0 && r.Halt.State == ""; group.queue = group.queue[1:] {
			v := group.queue[0]
			if !v.queued {
				continue
			}
			if group.running >= group.Concurrency || v.pools[1].running >= v.pools[1].Concurrency {
				break
			}
			m.startStep(r, v)
		}
	}
}

// judge halts a rollout that a step's failure has put past a budget, or whose gate has said no.
func (m *Machine) judge(r *run, v *vertex) {
	if v.pools != nil {
		r.agenda = append(r.agenda, v) // its place is free
	}
	if r.Summary.Kind != spec.KindRollout || !v.progress.State.unsuccessful() {
		return
	}
	if v.pools == nil {
		m.halt(r, halt{State: RunFailed, Reason: v.blame()})
	}
	for _, p := range v.pools {
		if p.failed > p.Budget {
			m.halt(r, halt{State: RunFailed, Reason: fmt.Sprintf("%s may have %d failures, and has %d; %s", p.Path(), p.Budget, p.failed, v.blame())})
		}
	}
}
