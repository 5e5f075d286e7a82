package hostlist

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"opsmesh/fsm/match"
	"opsmesh/fsm/spec/param"
)

// Pattern is Ansible's way to name hosts: those of any plain term, less those of each !term, and within each &term.
type Pattern struct{ Plain, Not, Within []string }

// ParseLimit splits an inventory's limit into its terms.
func ParseLimit(limit string) Pattern { return parsePattern(cmp.Or(limit, "all"), ",: ") }

func parsePattern(text, separators string) (p Pattern) {
	for term := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		switch term = strings.TrimSpace(term); {
		case term == "":
		case strings.HasPrefix(term, "!"):
			p.Not = append(p.Not, term[1:])
		case strings.HasPrefix(term, "&"):
			p.Within = append(p.Within, term[1:])
		default:
			p.Plain = append(p.Plain, term)
		}
	}
	if len(p.Plain) == 0 && len(p.Not)+len(p.Within) > 0 {
		p.Plain = []string{"all"}
	}
	return p
}

var notWord = regexp.MustCompile(`(^|[\s(])not\s`)

// AsTarget gives Ansible's pattern, such as "all" or "web-*,!web-01", as a target. Anything else already is one.
func AsTarget(hosts string) string {
	p := parsePattern(cmp.Or(hosts, "all"), ",:")
	// As "not a or b", "not a,b" would select b. Left as it is, it is refused.
	negatesList := len(p.Plain) > 1 && strings.Contains(hosts, ",") && slices.ContainsFunc(p.Plain, notWord.MatchString)
	if strings.Contains(hosts, "@") || len(p.Plain) == 0 || negatesList {
		return hosts
	}
	glob := func(term string) string {
		if term == "all" {
			return "*"
		}
		return term
	}
	for i, term := range p.Plain {
		p.Plain[i] = glob(term)
	}
	target := strings.Join(p.Plain, " or ")
	if strings.Contains(target, " ") && len(p.Not)+len(p.Within) > 0 {
		target = "(" + target + ")"
	}
	for _, term := range p.Within {
		target += " and " + glob(term)
	}
	for _, term := range p.Not {
		target += " and not " + glob(term)
	}
	return target
}

// Read as names, these would select the wrong hosts.
var (
	// regexOrSlice finds Ansible's ~regex and group[1:3].
	regexOrSlice = regexp.MustCompile(`(^|[,: !&])~|(^|[,: !&])[^,: @]*\[-?\d*:-?\d*\]`)
	// targetWord finds a target's "and", "not" and G@ terms, and Ansible's @file.
	targetWord = regexp.MustCompile(`(^|[,: !&(])([A-Z]?@|(and|not) )`)
)

// CheckPattern refuses the forms of a pattern that are not supported.
func CheckPattern(hosts string) error {
	if regexOrSlice.MatchString(hosts) {
		return fmt.Errorf("%.200q: ~regex and [1:3] are not supported; use globs, ! and &", hosts)
	}
	return nil
}

// Select gives the hosts within a limit, each with its variables. A limit is Ansible's pattern of hosts and groups,
// with globs, ! and &.
func (h Hosts) Select(limit string) (HostVars, error) {
	if targetWord.MatchString(limit) {
		return nil, fmt.Errorf("the limit %.200q cannot narrow an inventory: use hosts and groups with globs, ! and &, as in web-*,!web-01", limit)
	}
	order, err := h.nesting() // an edit may have closed a cycle with what the sources gave
	if err = cmp.Or(CheckPattern(limit), err); err != nil {
		return nil, err
	}
	members := h.members(order)
	selected, err := ParseLimit(limit).among(members)
	if err != nil {
		return nil, err
	}
	hosts := HostVars{}
	for host := range selected {
		hosts[host] = param.Merge(h.Vars)
	}
	for _, group := range order {
		for host := range members[group] {
			if selected[host] {
				maps.Copy(hosts[host], h.Groups[group].Vars)
			}
		}
	}
	for host, vars := range hosts {
		maps.Copy(vars, members["all"][host])
	}
	return hosts, nil
}

func (p Pattern) among(members map[string]HostVars) (map[string]bool, error) {
	selected, err := hostsNamed(members, p.Plain...)
	excluded, notErr := hostsNamed(members, p.Not...)
	maps.DeleteFunc(selected, func(host string, _ bool) bool { return excluded[host] })
	for _, term := range p.Within {
		allowed, withinErr := hostsNamed(members, term)
		maps.DeleteFunc(selected, func(host string, _ bool) bool { return !allowed[host] })
		err = cmp.Or(err, withinErr)
	}
	return selected, cmp.Or(err, notErr)
}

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
			all[host] = param.Merge(vars, all[host])
		}
	}
	members["all"] = all
	return members
}

func hostsNamed(members map[string]HostVars, patterns ...string) (map[string]bool, error) {
	named := map[string]bool{}
	for _, pattern := range patterns {
		glob, err := match.ParseGlob(pattern)
		if err != nil {
			return nil, err
		}
		for group, hosts := range members {
			if !glob.Match(group) {
				continue
			}
			for host := range hosts {
				named[host] = true
			}
		}
		for host := range members["all"] {
			if glob.Match(host) {
				named[host] = true
			}
		}
	}
	return named, nil
}
