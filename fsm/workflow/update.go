package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"regexp"

	"opsmesh/fsm/core"
	"opsmesh/fsm/job"
	"opsmesh/fsm/project"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/hostlist"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/task"
)

func (m *Machine) fetchProject(r *run, v *vertex) (taskID string, err error) {
	fetch := task.Fetch{Project: m.plan(r).Projects[v.spec.ProjectUpdate]}
	if fetch.Credentials, err = m.peers.Secrets.Resolve(fetch.Project.Credentials.ByUse()); err != nil {
		return "", err
	}
	return m.delegate(r, v, task.Chore{Fetch: &fetch}), nil
}

func (m *Machine) projectFetched(r *run, v *vertex, result task.Result) {
	var revision project.Revision
	if json.Unmarshal(result.Return, &revision) != nil || !m.peers.Projects.HasTree(revision.Tree) {
		m.endStep(r, v, StepFailed, "the project's files were not stored", nil)
		return
	}
	pins := m.pins.Get(r.setup.Top)
	pins.Revisions = with(pins.Revisions, v.spec.ProjectUpdate, revision)
	m.pins.Put(r.setup.Top, pins)
	m.peers.Projects.SetRevision(m.plan(r).Projects[v.spec.ProjectUpdate], revision)
	m.endStep(r, v, StepSuccess, "revision "+revision.Revision, nil)
}

func with[V any](old map[string]V, key string, value V) map[string]V {
	changed := map[string]V{}
	maps.Copy(changed, old)
	changed[key] = value
	return changed
}

// readSources goes through the inventory's sources that are still to be read. It stops at one that a node must read.
func (m *Machine) readSources(r *run, v *vertex, progress *Progress) (err error) {
	inventory := m.plan(r).Inventories[v.spec.InventoryUpdate]
	for _, source := range inventory.Sources[len(progress.Sourced):] {
		if source.Type != spec.SourceMesh {
			progress.JID, err = m.readOnNode(r, v, source)
			return err
		}
		members, err := m.members(cmp.Or(source.Target, "*"))
		if err != nil {
			return err
		}
		progress.Sourced = append(progress.Sourced, members)
	}
	var sourced hostlist.Hosts
	for _, hosts := range progress.Sourced {
		sourced = sourced.With(hosts)
	}
	all := sourced.With(inventory.Hosts)
	if err := all.Check(); err != nil {
		return err
	}
	pins := m.pins.Get(r.setup.Top)
	pins.Hosts = with(pins.Hosts, inventory.Name, all)
	m.pins.Put(r.setup.Top, pins)
	m.peers.Projects.SetSourced(inventory, sourced)
	listed, _ := all.Select("") // fails only on a limit
	progress.State, progress.Sourced, progress.Reason = StepSuccess, nil, fmt.Sprintf("%d hosts", len(listed))
	return nil
}

func (m *Machine) readOnNode(r *run, v *vertex, source spec.Source) (jid string, err error) {
	var terms job.Terms
	if terms.Call, err = m.call(r, spec.Remote{Project: source.Project, Secrets: source.Secrets}, nil); err != nil {
		return "", err
	}
	nodes, err := m.peers.Nodes.Resolve(source.Target)
	if err != nil {
		return "", err
	}
	terms.Nodes = m.oneOf(nodes)
	args := []string{string(source.Type), cmp.Or(source.Script, source.Path)}
	return m.submit(r, v, job.Request{Target: source.Target, Function: task.FunctionInventory, Args: args}, terms)
}

func (m *Machine) sourceRead(r *run, v *vertex, list param.Vars) {
	hosts, err := hostlist.Parse(list)
	progress := v.progress
	progress.Sourced = append(progress.Sourced, hosts)
	if err == nil && r.Halt.State == "" {
		err = m.readSources(r, v, &progress)
	} else if err == nil {
		progress.State = StepCanceled
	}
	if err != nil {
		progress.State, progress.Reason, progress.Sourced = StepFailed, err.Error(), nil
	}
	m.record(r, v, progress)
	m.advance(r)
}

var notInGroupName = regexp.MustCompile(`\W`)

// members lists nodes as hosts, in a group for each label, such as role_web. What a node says of itself becomes no
// text that Ansible could evaluate.
func (m *Machine) members(target string) (hostlist.Hosts, error) {
	hosts := hostlist.Hosts{Listed: hostlist.HostVars{}, Groups: map[string]hostlist.Group{}}
	names, err := m.peers.Nodes.Resolve(target)
	for _, name := range names {
		node, _ := m.peers.Nodes.Get(name)
		hosts.Listed[name] = param.Vars{}
		if address, err := netip.ParseAddrPort(node.Address); err == nil {
			hosts.Listed[name]["ansible_host"] = core.JSON(address.Addr().WithZone(""))
		}
		for key, value := range node.Labels {
			group := notInGroupName.ReplaceAllString(key+"_"+value, "_")
			if hosts.Groups[group].Hosts == nil {
				hosts.Groups[group] = hostlist.Group{Hosts: hostlist.HostVars{}}
			}
			hosts.Groups[group].Hosts[name] = nil
		}
	}
	return hosts, err
}
