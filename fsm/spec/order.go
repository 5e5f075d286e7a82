package spec

import (
	"maps"
	"slices"
)

// Order lists the steps by their distance from the start, and then by name, so each comes after all its parents.
// If that is impossible it returns one cycle instead.
func (w *Workflow) Order() (order, cycle []string) {
	unplacedParents := make(map[string]int, len(w.Steps))
	for _, step := range w.Steps {
		for _, child := range step.Children() {
			unplacedParents[child]++
		}
	}
	var level []string
	for name := range w.Steps {
		if unplacedParents[name] == 0 {
			level = append(level, name)
		}
	}
	for len(level) > 0 {
		slices.Sort(level)
		order = append(order, level...)
		var next []string
		for _, name := range level {
			for _, child := range w.Steps[name].Children() {
				if unplacedParents[child]--; unplacedParents[child] == 0 {
					delete(unplacedParents, child)
					next = append(next, child)
				}
			}
		}
		level = next
	}
	if len(unplacedParents) > 0 {
		return nil, w.cycleAmong(slices.Sorted(maps.Keys(unplacedParents)))
	}
	return order, nil
}

// cycleAmong walks upwards through steps that each have a parent among them, until it meets itself.
func (w *Workflow) cycleAmong(stuck []string) []string {
	parent := map[string]string{}
	for _, name := range stuck {
		for _, child := range w.Steps[name].Children() {
			parent[child] = name
		}
	}
	var path []string
	position := map[string]int{}
	for name := stuck[0]; ; name = parent[name] {
		path = append(path, name)
		if start, again := position[name]; again {
			slices.Reverse(path[start:])
			return path[start:]
		}
		position[name] = len(path) - 1
	}
}
