package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"opsmesh/fsm/core"
	"opsmesh/fsm/match"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/hostlist"
	"opsmesh/fsm/spec/meta"
	"opsmesh/fsm/spec/param"
)

// OneJob asks for a run of one JobTemplate.
type OneJob struct {
	Name string `json:"name"`
	// Within bounds the nodes, and stands in for a target that the template lacks.
	Within string `json:"within,omitempty"`
	// Limits each narrow the nodes, or the hosts of the template's inventory.
	Limits     []string       `json:"limits,omitempty"`
	Vars       param.Vars     `json:"vars,omitempty"`
	Retries    int            `json:"retries,omitempty"`
	RetryDelay param.Duration `json:"retry_delay,omitempty"`
	// Declared is as in a Launch.
	Declared []string `json:"-" cbor:"declared,omitempty"`
}

// StartJob runs a template as a workflow of one step, which gives it its project, inventory, survey and secrets.
func (m *Machine) StartJob(owner core.Owner, job OneJob, terms Terms) (string, error) {
	resource, err := m.peers.Catalog.Get(spec.KindJobTemplate, job.Name)
	if err != nil {
		return "", err
	}
	template := resource.JobTemplate
	step := spec.Step{Job: job.Name, Remote: spec.Remote{Retries: job.Retries, RetryDelay: job.RetryDelay}}
	if template.Inventory != "" && (template.Playbook != "" || template.Target == "") {
		if step.Limit, err = m.narrowInventory(template, job); err != nil {
			return "", err
		}
		job.Limits = nil
	}
	if template.Inventory == "" || template.Playbook != "" || template.Target != "" {
		if template.Target == "" && job.Within == "" {
			return "", fmt.Errorf("%s has no target: give it one, or apply the rulebook with --target", template.Ref())
		}
		step.Target = match.Limit(cmp.Or(template.Target, job.Within), job.Within)
		for _, limit := range job.Limits {
			step.Target = match.Limit(step.Target, hostlist.AsTarget(limit))
		}
	}
	// No workflow's name has a colon, so this one shares no queue.
	root := &spec.Workflow{Header: meta.Header{Kind: spec.KindJobTemplate, Name: "job:" + job.Name}, Steps: map[string]spec.Step{job.Name: step}}
	root.Overlap = spec.OverlapAllow
	run, err := m.start(owner, root, Launch{Vars: job.Vars}, terms.Context)
	return run.ID, err
}

// narrowInventory lists the hosts that every limit allows, because Ansible's own patterns can only add to a list.
func (m *Machine) narrowInventory(template *spec.JobTemplate, job OneJob) (string, error) {
	limits := job.Limits
	if template.Playbook == "" && job.Within != "" {
		nodes, err := m.peers.Nodes.Resolve(job.Within)
		if err != nil {
			return "", err
		}
		limits = append(slices.Clip(limits), strings.Join(nodes, ","))
	}
	if len(limits) == 0 {
		return "", nil
	}
	resource, _ := m.peers.Catalog.Get(spec.KindInventory, template.Inventory) // the template refers to it
	hosts, known := m.peers.Projects.Hosts(resource.Inventory)
	if !known {
		return "", fmt.Errorf("inventory %s has not been read yet, so it cannot be narrowed", template.Inventory)
	}
	selected, err := hosts.Select(template.Limit)
	for _, limit := range limits {
		allowed, limitErr := hosts.Select(strings.TrimPrefix(limit, "L@"))
		err = cmp.Or(err, limitErr)
		maps.DeleteFunc(selected, func(host string, _ param.Vars) bool { _, kept := allowed[host]; return !kept })
	}
	if err == nil && len(selected) == 0 {
		err = fmt.Errorf("inventory %s has no host within %q", template.Inventory, limits)
	}
	return strings.Join(slices.Sorted(maps.Keys(selected)), ","), err
}
