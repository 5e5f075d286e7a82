package hostlist

import (
	"maps"
	"slices"

	"opsmesh/fsm/spec/param"
)

// Layers lists the sets of variables that apply to a host, each beating those before it: the inventory's, those of
// its groups from the outermost in, and its own.
func (h Hosts) Layers(host string) []param.Vars {
	order, _ := h.nesting() // the host was selected, so there is no cycle
	holds := map[string]bool{}
	var own []param.Vars
	for _, name := range slices.Backward(order) {
		vars, listed := h.Groups[name].Hosts[host]
		holds[name] = listed || slices.ContainsFunc(h.Groups[name].Children, func(child string) bool { return holds[child] })
		if len(vars) > 0 {
			own = append(own, vars)
		}
	}
	layers := []param.Vars{h.Vars}
	for _, name := range order {
		if holds[name] {
			layers = append(layers, h.Groups[name].Vars)
		}
	}
	slices.Reverse(own)
	return append(append(layers, own...), h.Listed[host])
}

// MapVars returns the inventory with each set of variables changed.
func (h Hosts) MapVars(change func(param.Vars) param.Vars) Hosts {
	each := func(hosts HostVars) HostVars {
		changed := maps.Clone(hosts)
		for host, vars := range hosts {
			changed[host] = change(vars)
		}
		return changed
	}
	mapped := Hosts{Vars: change(h.Vars), Listed: each(h.Listed), Groups: maps.Clone(h.Groups)}
	for name, group := range h.Groups {
		mapped.Groups[name] = Group{Hosts: each(group.Hosts), Children: group.Children, Vars: change(group.Vars)}
	}
	return mapped
}

// Secret reports whether any variable in the inventory holds a secret.
func (h Hosts) Secret() (found bool) {
	h.eachVars(func(vars param.Vars) { found = found || len(vars.Secrets()) > 0 })
	return found
}

// Size counts the inventory's entries, and the bytes of its variables.
func (h Hosts) Size() (entries, bytes int) {
	h.eachVars(func(vars param.Vars) { entries, bytes = entries+1+len(vars), bytes+vars.Size() })
	return entries, bytes
}

func (h Hosts) eachVars(visit func(param.Vars)) {
	visit(h.Vars)
	for _, vars := range h.Listed {
		visit(vars)
	}
	for _, group := range h.Groups {
		visit(group.Vars)
		for _, vars := range group.Hosts {
			visit(vars)
		}
	}
}

// Without returns the inventory less some hosts.
func (h Hosts) Without(hosts []string) Hosts {
	if len(hosts) == 0 {
		return h
	}
	gone := map[string]bool{}
	for _, host := range hosts {
		gone[host] = true
	}
	less := h.MapVars(func(vars param.Vars) param.Vars { return vars })
	isGone := func(host string, _ param.Vars) bool { return gone[host] }
	maps.DeleteFunc(less.Listed, isGone)
	for _, group := range less.Groups {
		maps.DeleteFunc(group.Hosts, isGone)
	}
	return less
}
