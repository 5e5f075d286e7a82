package workflow

import (
	"maps"
	"slices"

	"opsmesh/fsm/gate"
	"opsmesh/fsm/spec"
)

// frozen is the nodes that a gate showed, by venueKey.
type frozen map[string][]string

func venueKey(venue spec.Venue) string {
	if venue.Target != "" {
		return venue.Target
	}
	return "\x00" + venue.Inventory + "\x00" + venue.Limit
}

func (r *run) frozenAt(v *vertex) frozen {
	if last := v.lastGate(); last != nil {
		return last.progress.Frozen
	}
	return r.setup.Frozen
}

// lookout finds the nodes behind a gate, up to the next gates, which will look for themselves.
type lookout struct {
	*Machine
	run     *run
	visited map[[3]string]bool
	frozen  frozen
	shown   map[string]bool
}

func (l lookout) visit(w *spec.Workflow, inventory string, names []string, throughGates bool) {
	for ; len(names) > 0; names = names[1:] {
		step, key := w.Steps[names[0]], [3]string{w.Name, inventory, names[0]}
		if l.visited[key] || (!throughGates && l.gated(step)) {
			continue
		}
		l.visited[key] = true
		names = append(names, step.Children()...)
		switch {
		case step.Place.Node != "":
			l.shown[step.Place.Node] = true
		case step.Workflow != "":
			child := l.plan(l.run).Nested[step.Workflow]
			l.visit(child, child.InventoryWithin(step, inventory), slices.Collect(maps.Keys(child.Steps)), true)
		case step.Type().OnNodes():
			venue := w.Venue(step, inventory)
			l.note(venue)
			if venue.Target = ""; venue.Inventory != "" {
				l.note(venue) // the hosts of a playbook
			}
		}
	}
}

// gated is true of a gate, and of a stage's wait that runs beside one.
func (l lookout) gated(step spec.Step) bool {
	if end := l.run.graph.byName[step.Place.Stage]; end != nil && step.Wait != nil {
		return len(end.parents) > 1
	}
	return step.Approval != nil
}

func (l lookout) note(venue spec.Venue) {
	if _, known := l.frozen[venueKey(venue)]; known {
		return
	}
	if _, err := l.hosts(l.run, venue.Inventory); err != nil && venue.Target == "" {
		return // it is read only behind the gate
	}
	nodes, _, _ := l.resolve(l.run, venue) // none is an answer too
	l.frozen[venueKey(venue)] = nodes
	for _, node := range nodes {
		l.shown[node] = true
	}
}

func (m *Machine) openGate(r *run, v *vertex, progress *Progress) {
	l := lookout{Machine: m, run: r, visited: map[[3]string]bool{}, frozen: frozen{}, shown: map[string]bool{}}
	l.visit(r.setup.Plan.Root, r.setup.Inventory, v.spec.Children(), false)
	progress.State, progress.Frozen = StepWaiting, l.frozen
	progress.Gate = m.peers.Gates.Open(m.ownedBy(r, v), gate.Gate{
		Run: r.Summary.ID, Workflow: r.Summary.Workflow, Step: v.name, RequestedBy: r.Summary.StartedBy, Place: v.spec.Place,
		Next: slices.Concat(v.spec.OnSuccess, v.spec.Always), Nodes: slices.Sorted(maps.Keys(l.shown)),
	}, *v.spec.Approval)
}
