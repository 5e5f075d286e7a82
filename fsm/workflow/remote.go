package workflow

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"opsmesh/fsm/job"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/hostlist"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/task"
)

func (m *Machine) startJob(r *run, v *vertex) (jid string, err error) {
	step := v.spec
	venue := r.setup.Plan.Root.Venue(step, r.setup.Inventory)
	terms := job.Terms{Retries: step.Retries, RetryDelay: step.RetryDelay}
	if terms.Call, err = m.call(r, step.Remote, r.vars(v)); err != nil {
		return "", err
	}
	if terms.Call.Vars, err = step.Survey.Answer(terms.Call.Vars); err != nil {
		return "", err
	}
	if terms.Nodes, terms.NodeVars, err = m.place(r, v, venue); err != nil {
		return "", err
	}
	request := job.Request{Target: cmp.Or(venue.Target, "inventory "+venue.Inventory), Timeout: step.Timeout, StartWithin: step.StartWithin}
	request.Function, request.Args = step.Call()
	if step.Playbook != "" {
		if terms.Call.Playbook, err = m.playbook(r, v, venue, terms.Call.Vars); err != nil {
			return "", err
		}
	}
	if step.Playbook != "" && venue.Inventory != "" {
		terms.Nodes = m.oneOf(terms.Nodes)
	} else if unfinished := r.setup.Carry.failedNodes(v.name); unfinished != nil {
		terms.Nodes = unfinished
	}
	return m.submit(r, v, request, terms)
}

func (m *Machine) submit(r *run, v *vertex, request job.Request, terms job.Terms) (jid string, err error) {
	for _, name := range terms.Nodes {
		if node, _ := m.peers.Nodes.Get(name); !node.RunsJobs {
			return "", fmt.Errorf("%s is no node of the mesh that runs jobs", name)
		}
	}
	terms.Run, terms.Step, terms.User = r.Summary.ID, v.name, r.Summary.StartedBy
	started, err := m.peers.Jobs.Start(m.ownedBy(r, v), request, terms)
	return started.JID, err
}

// call gathers the variables, secrets and files of some work. Nothing can override a secret.
func (m *Machine) call(r *run, work spec.Remote, vars param.Vars) (task.Call, error) {
	secrets, err := m.peers.Secrets.Resolve(work.Secrets)
	if err != nil {
		return task.Call{}, err
	}
	call := task.Call{Vars: param.Merge(vars, secrets)}
	if size := call.Vars.Size(); size > param.MaxStepVars {
		return call, fmt.Errorf("its variables and inherited artifacts take %d KiB; the limit is %d KiB", size>>10, param.MaxStepVars>>10)
	}
	if work.Project != "" {
		if call.Tree = m.pins.Get(r.setup.Top).Revisions[work.Project].Tree; call.Tree == "" {
			return call, fmt.Errorf("project %s has no revision yet: its project_update step must come first, and succeed", work.Project)
		}
	}
	return call, nil
}

func (m *Machine) playbook(r *run, v *vertex, venue spec.Venue, vars param.Vars) (_ *task.Playbook, err error) {
	playbook := &task.Playbook{PlaybookOptions: v.spec.PlaybookOptions, Limit: venue.Limit}
	if venue.Inventory != "" {
		hosts, err := m.hosts(r, venue.Inventory)
		if err != nil {
			return nil, err
		}
		playbook.Inventory = hosts.ForAnsible()
	}
	written := param.Merge(v.spec.Vars, r.setup.Plan.Root.Vars)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if bytes.Equal(written[name], vars[name]) {
			playbook.Templated = append(playbook.Templated, name)
		}
	}
	playbook.Credentials, err = m.peers.Secrets.Resolve(v.spec.Credentials.ByUse())
	return playbook, err
}

func (m *Machine) hosts(r *run, inventory string) (hostlist.Hosts, error) {
	hosts, known := m.pins.Get(r.setup.Top).Hosts[inventory]
	if !known {
		return hosts, fmt.Errorf("inventory %s has not been read yet: its inventory_update step must come first, and succeed", inventory)
	}
	return hosts, nil
}

// place finds a step's nodes: those that the last gate showed, or else those of now.
func (m *Machine) place(r *run, v *vertex, venue spec.Venue) ([]string, hostlist.HostVars, error) {
	if node := v.spec.Place.Node; node != "" {
		return []string{node}, nil, nil
	}
	nodes, vars, err := m.resolve(r, venue)
	if shown, wasShown := r.frozenAt(v)[venueKey(venue)]; wasShown && len(shown) == 0 {
		return nil, nil, fmt.Errorf("%q matched no node when the gate before this step opened", cmp.Or(venue.Target, venue.Inventory))
	} else if wasShown {
		return shown, vars, nil
	}
	return nodes, vars, err
}

func (m *Machine) resolve(r *run, venue spec.Venue) ([]string, hostlist.HostVars, error) {
	if venue.Target != "" {
		nodes, err := m.peers.Nodes.Resolve(venue.Target)
		return nodes, nil, err
	}
	hosts, err := m.hosts(r, venue.Inventory)
	if err != nil {
		return nil, nil, err
	}
	selected, err := hosts.Select(venue.Limit)
	if err == nil && len(selected) == 0 {
		err = fmt.Errorf("inventory %s has no host within the limit %q", venue.Inventory, cmp.Or(venue.Limit, "all"))
	}
	return slices.Sorted(maps.Keys(selected)), selected, err
}

// oneOf picks the first node that is linked, or else the first.
func (m *Machine) oneOf(nodes []string) []string {
	i := max(0, slices.IndexFunc(nodes, func(name string) bool {
		node, _ := m.peers.Nodes.Get(name)
		return node.State == roster.Alive
	}))
	return nodes[i : i+1]
}
