package spec

import (
	"maps"
	"slices"
	"strings"

	"opsmesh/fsm/match"
)

// members gives the hosts of each group, those of its children included.
func (h Hosts) members(order []string) map[string]HostVars {
	members := map[string]HostVars{}
	all := h.Listed.with(nil)
	for _, name := range slices.Backward(order) {
		members[name] = h.Groups[name].Hosts.with(nil)
		for _, inner := range h.Groups[name].Children {
			maps.Copy(members[name], members[inner])
		}
		for host, vars := range h.Groups[name].Hosts {
			all[host] = Merge(vars, all[host])
		}
	}
	members["all"] = all
	return members
}

// Select gives the hosts within a limit, each with its variables. A limit is Ansible's pattern of hosts and groups,
// with globs, ! and &.
func (h Hosts) Select(limit string) (HostVars, error) {
	order, err := h.nesting() // an edit may have closed a cycle with what the sources gave
	if err != nil {
		return nil, err
	}
	members := h.members(order)
	terms := strings.FieldsFunc(limit, func(r rune) bool { return r == ',' || r == ':' || r == ' ' })
	selected, filters := map[string]bool{}, []func(host string) bool{}
	if !slices.ContainsFunc(terms, func(term string) bool { return term[0] != '!' && term[0] != '&' }) {
		terms = append(terms, "all")
	}
	for _, term := range terms {
		named, err := hostsNamed(members, strings.TrimLeft(term, "!&"))
		if err != nil {
			return nil, err
		}
		if term[0] == '!' || term[0] == '&' {
			filters = append(filters, func(host string) bool { return named[host] == (term[0] == '!') })
		} else {
			maps.Copy(selected, named)
		}
	}
	for _, excludes := range filters {
		maps.DeleteFunc(selected, func(host string, _ bool) bool { return excludes(host) })
	}
	hosts := HostVars{}
	for host := range selected {
		hosts[host] = Merge(h.Vars)
	}
	for _, name := range append(order, "all") {
		for host, own := range members[name] {
			if selected[host] && name == "all" {
				maps.Copy(hosts[host], own)
			} else if selected[host] {
				maps.Copy(hosts[host], h.Groups[name].Vars)
			}
		}
	}
	return hosts, nil
}

func hostsNamed(members map[string]HostVars, pattern string) (map[string]bool, error) {
	glob, err := match.ParseGlob(pattern)
	named := map[string]bool{}
	for group, hosts := range members {
		for host := range hosts {
			if glob.Match(group) || (group == "all" && glob.Match(host)) {
				named[host] = true
			}
		}
	}
	return named, err
}

// HostsTarget gives Ansible's "all" or "a,b" as a target. Anything else already is one.
func HostsTarget(hosts string) string {
	switch {
	case hosts == "" || hosts == "all":
		return "*"
	case strings.Contains(hosts, "@"):
		return hosts
	}
	return strings.ReplaceAll(hosts, ",", " or ")
}
