package hostlist

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"opsmesh/fsm/match"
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

// Select lists, sorted, the hosts within a limit. A limit is Ansible's pattern of hosts and groups, with globs, ! and &.
func (h Hosts) Select(limit string) ([]string, error) {
	if targetWord.MatchString(limit) {
		return nil, fmt.Errorf("the limit %.200q cannot narrow an inventory: use hosts and groups with globs, ! and &, as in web-*,!web-01", limit)
	}
	_, err := h.nesting() // an edit may have closed a cycle with what the sources gave
	if err = cmp.Or(CheckPattern(limit), err); err != nil {
		return nil, err
	}
	pattern := ParseLimit(limit)
	selected, err := h.named(pattern.Plain...)
	excluded, notErr := h.named(pattern.Not...)
	maps.DeleteFunc(selected, func(host string, _ bool) bool { return excluded[host] })
	for _, term := range pattern.Within {
		allowed, withinErr := h.named(term)
		maps.DeleteFunc(selected, func(host string, _ bool) bool { return !allowed[host] })
		err = cmp.Or(err, withinErr)
	}
	return slices.Sorted(maps.Keys(selected)), cmp.Or(err, notErr)
}

// named gives the hosts that the globs match, and those in the groups that they match or in any group below.
func (h Hosts) named(patterns ...string) (map[string]bool, error) {
	named, visited := map[string]bool{}, map[string]bool{}
	var groups []string
	for _, pattern := range patterns {
		glob, err := match.ParseGlob(pattern)
		if err != nil {
			return nil, err
		}
		everything := glob.Match("all")
		note := func(hosts HostVars) {
			for host := range hosts {
				if everything || glob.Match(host) {
					named[host] = true
				}
			}
		}
		note(h.Listed)
		for name, group := range h.Groups {
			note(group.Hosts)
			if glob.Match(name) {
				groups = append(groups, name)
			}
		}
	}
	for ; len(groups) > 0; groups = groups[1:] {
		if visited[groups[0]] {
			continue
		}
		visited[groups[0]] = true
		for host := range h.Groups[groups[0]].Hosts {
			named[host] = true
		}
		groups = append(groups, h.Groups[groups[0]].Children...)
	}
	return named, nil
}
