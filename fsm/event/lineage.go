package event

import (
	"slices"
	"strings"
)

// Lineage is what lies behind an event, beyond its cause.
type Lineage struct {
	Root uint64 `json:"root,omitempty" doc:"The seq of the event from which the first reaction followed."`
	// Trail has a mark for each rule that has reacted since the root. Only the reactor is given it, and the senders.
	Trail   string `json:"trail,omitempty" hidden:"true"`
	Senders People `json:"senders,omitempty" hidden:"true"`
}

// People is a set of users' names, sorted and one to a line, so that records which hold one can be compared.
type People string

// Names lists the people.
func (p People) Names() []string {
	if p == "" {
		return nil
	}
	return strings.Split(string(p), "\n")
}

// With adds people.
func (p People) With(names ...string) People {
	switch {
	case len(names) == 0 || (len(names) == 1 && names[0] == string(p)):
		return p
	case len(names) == 1 && p == "":
		return People(names[0])
	}
	all := append(p.Names(), names...)
	slices.Sort(all)
	return People(strings.Join(slices.Compact(all), "\n"))
}
