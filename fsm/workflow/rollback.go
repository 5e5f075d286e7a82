package workflow

import (
	"cmp"
	"slices"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
)

// touch is a node of a rollout on which work began.
type touch struct {
	step  spec.Step
	order uint64
}

// touchedAt gives the place of a step's start among all starts, or zero if its work never began. That may have been
// in the run that this one resumes.
func touchedAt(step string, progress Progress, carry *Carry) uint64 {
	if progress.Began != 0 || carry == nil {
		return progress.Began
	}
	return cmp.Or(carry.Kept[step].Began, carry.Failed[step].Began)
}

// planRollback takes the nodes on which work began, newest first. It goes on past one that fails.
func (r *run) planRollback(fan *spec.FanOut, progress *Progress) {
	var touched []touch
	for i := range r.graph.steps {
		v := &r.graph.steps[i]
		if order := touchedAt(v.name, v.progress, r.setup.Carry); order != 0 && v.spec.Place.Node != "" {
			touched = append(touched, touch{v.spec, order})
		}
	}
	slices.SortStableFunc(touched, func(a, b touch) int { return cmp.Compare(b.order, a.order) })
	for _, t := range touched {
		fan.Nodes, fan.Targets = append(fan.Nodes, t.step.Place.Node), append(fan.Targets, t.step.Target)
	}
	fan.InOrder, fan.Failures, progress.Nodes = true, "100%", fan.Nodes
}

// rolledBack says, of each node that a rollback was to take back, whether it has.
func rolledBack(rollback Progress) map[string]bool {
	nodes := map[string]bool{}
	for _, node := range rollback.Nodes {
		nodes[node] = true
	}
	for _, node := range rollback.Failed {
		nodes[node] = false
	}
	return nodes
}

// nodeLists are a rollout's own artifacts.
func nodeLists(w *spec.Workflow, progressOf func(step string) Progress, carry *Carry) param.Vars {
	var touched, failed, untouched, undone []string
	takenBack := rolledBack(progressOf(spec.RollbackStep))
	for name, step := range w.Steps {
		node, progress := step.Place.Node, progressOf(name)
		switch {
		case node == "":
			continue
		case touchedAt(name, progress, carry) != 0:
			touched = append(touched, node)
		default:
			untouched = append(untouched, node)
		}
		if progress.State == StepFailed || (progress.State == StepCanceled && progress.Began != 0) {
			failed = append(failed, node)
		}
		if takenBack[node] {
			undone = append(undone, node)
		}
	}
	sorted := func(nodes []string) []byte {
		return core.JSON(append([]string{}, slices.Sorted(slices.Values(nodes))...))
	}
	return param.Vars{
		"touched_nodes": sorted(touched), "failed_nodes": sorted(failed), "untouched_nodes": sorted(untouched),
		"rolled_back_nodes": sorted(undone),
	}
}

// mayRollBack refuses to roll back a run that has no rollback, or nothing left to take back.
func (from Resumption) mayRollBack() error {
	old, root := from.Run, from.plan().Root
	if _, has := root.Steps[spec.RollbackStep]; !has {
		return core.Refuse(core.Invalid, "run %s is not of a rollout with a rollback", old.Summary.ID)
	} else if from.Latest || len(from.Skip) > 0 {
		return core.Refuse(core.Invalid, "a rollback takes neither latest nor skip")
	} else if old.progress(spec.RollbackStep).State == StepSuccess {
		return core.Refuse(core.Conflict, "run %s has already been rolled back", old.Summary.ID)
	}
	return nil
}
