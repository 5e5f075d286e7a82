// Package hostlist holds an inventory's hosts and groups, and Ansible's patterns over them.
package hostlist

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/dag"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/yamldoc"
)

// Hosts is an inventory's content, in Ansible's terms. Once built it is never changed in place.
type Hosts struct {
	Vars   param.Vars       `json:"vars,omitempty"`
	Listed HostVars         `json:"hosts,omitempty"`
	Groups map[string]Group `json:"groups,omitempty"`
}

// Group is one group of an inventory.
type Group struct {
	Hosts    HostVars   `json:"hosts,omitempty"`
	Children []string   `json:"children,omitempty"`
	Vars     param.Vars `json:"vars,omitempty"`
}

// Reshape reads the short form.
func (Group) Reshape(node *yaml.Node) *yaml.Node { return yamldoc.ShorthandFor("hosts", node) }

// HostVars is hosts with their variables. It can also be written as a list of names.
type HostVars map[string]param.Vars

// Reshape reads the short form.
func (HostVars) Reshape(node *yaml.Node) *yaml.Node {
	if node.Kind != yaml.SequenceNode {
		return node
	}
	hosts := &yaml.Node{Kind: yaml.MappingNode, Line: node.Line}
	for _, name := range node.Content {
		hosts.Content = append(hosts.Content, name, &yaml.Node{Kind: yaml.MappingNode})
	}
	return hosts
}

func (h HostVars) with(later HostVars) HostVars {
	merged := HostVars{}
	maps.Copy(merged, h)
	for name, vars := range later {
		merged[name] = param.Merge(merged[name], vars)
	}
	return merged
}

// With returns both inventories as one, in which the later's variables win.
func (h Hosts) With(later Hosts) Hosts {
	merged := Hosts{Vars: param.Merge(h.Vars, later.Vars), Listed: h.Listed.with(later.Listed), Groups: map[string]Group{}}
	maps.Copy(merged.Groups, h.Groups)
	for name, group := range later.Groups {
		old := merged.Groups[name]
		children := slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.Children, group.Children))))
		merged.Groups[name] = Group{Hosts: old.Hosts.with(group.Hosts), Children: children, Vars: param.Merge(old.Vars, group.Vars)}
	}
	return merged
}

// nesting lists the groups with parents first.
func (h Hosts) nesting() ([]string, error) {
	order, cycle := dag.ParentsFirst(h.Groups, func(group Group) []string { return group.Children })
	if cycle != nil {
		return nil, fmt.Errorf("groups form a cycle: %s", strings.Join(cycle, " -> "))
	}
	return order, nil
}

// Check refuses a child group that does not exist, and groups that contain each other.
func (h Hosts) Check() error {
	names := slices.Sorted(maps.Keys(h.Groups))
	for _, name := range names {
		for _, inner := range h.Groups[name].Children {
			if _, exists := h.Groups[inner]; !exists {
				return fmt.Errorf("group %q: %w", name, check.Unknown("group", inner, names))
			}
		}
	}
	_, err := h.nesting()
	return err
}

// ForAnsible gives the inventory as a file for Ansible's YAML plugin.
func (h Hosts) ForAnsible() json.RawMessage {
	type vars = map[string]json.RawMessage // param.Vars would mask the sealed values
	type group struct {
		Hosts    map[string]vars  `json:"hosts,omitempty"`
		Vars     vars             `json:"vars,omitempty"`
		Children map[string]group `json:"children,omitempty"`
	}
	unmasked := func(hosts HostVars) map[string]vars {
		plain := make(map[string]vars, len(hosts))
		for name, own := range hosts {
			plain[name] = param.Merge(own)
		}
		return plain
	}
	all := group{Hosts: unmasked(h.Listed), Vars: h.Vars, Children: map[string]group{}}
	for name, g := range h.Groups {
		children := map[string]group{}
		for _, inner := range g.Children {
			children[inner] = group{}
		}
		all.Children[name] = group{Hosts: unmasked(g.Hosts), Vars: g.Vars, Children: children}
	}
	return core.JSON(map[string]group{"all": all})
}

// Parse reads what an inventory script, or ansible-inventory, prints for --list.
func Parse(list param.Vars) (Hosts, error) {
	var meta struct{ HostVars HostVars }
	if err := json.Unmarshal(json.RawMessage(cmp.Or(string(list["_meta"]), "{}")), &meta); err != nil {
		return Hosts{}, fmt.Errorf("_meta: %w", err)
	}
	hosts := Hosts{Listed: HostVars{}, Groups: map[string]Group{}}
	for _, name := range slices.Sorted(maps.Keys(list)) {
		var listed struct {
			Hosts, Children []string
			Vars            param.Vars
		}
		if name == "_meta" {
			continue
		} else if json.Unmarshal(list[name], &listed.Hosts) != nil && json.Unmarshal(list[name], &listed) != nil {
			return Hosts{}, fmt.Errorf("group %q is neither a list of hosts nor an object with hosts, children and vars", name)
		}
		group := Group{Hosts: HostVars{}, Vars: listed.Vars}
		for _, host := range listed.Hosts {
			group.Hosts[host], hosts.Listed[host] = nil, meta.HostVars[host]
		}
		for _, inner := range listed.Children {
			if _, seen := hosts.Groups[inner]; !seen {
				hosts.Groups[inner] = Group{}
			}
		}
		if group.Children = listed.Children; name == "all" {
			hosts.Vars = listed.Vars
		} else {
			hosts.Groups[name] = group
		}
	}
	return hosts, hosts.Check()
}
