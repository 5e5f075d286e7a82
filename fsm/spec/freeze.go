package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Finder looks a resource up.
type Finder func(kind Kind, name string) (Resource, error)

// Freeze returns a copy of the workflow that refers to nothing else, so that later edits do not reach a run of it.
func (w *Workflow) Freeze(find Finder) (*Workflow, error) {
	frozen := *w
	frozen.Steps = make(map[string]Step, len(w.Steps))
	for _, name := range slices.Sorted(maps.Keys(w.Steps)) {
		step := w.Steps[name]
		if step.Job != "" {
			template, err := find(KindJobTemplate, step.Job)
			if err != nil {
				return nil, fmt.Errorf("step %q: %w", name, err)
			}
			step.Remote = template.JobTemplate.Under(step.Remote)
		}
		if step.Run != "" || step.Function != "" {
			if step.Target = cmp.Or(step.Target, w.Target); step.Target == "" {
				return nil, fmt.Errorf("step %q: target is missing: neither the step, its job nor the workflow names one", name)
			}
		}
		frozen.Steps[name] = step
	}
	return &frozen, nil
}
