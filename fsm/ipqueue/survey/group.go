package survey

import (
	"cmp"
	"slices"

	"opsmesh/fsm/task"
)

// Dimension is what failures are counted by.
type Dimension string

// The dimensions.
const (
	ByCause  Dimension = "cause"
	BySubnet Dimension = "subnet"
	BySite   Dimension = "site"
	ByTarget Dimension = "target"
)

// Dimensions lists every dimension.
var Dimensions = []Dimension{ByCause, BySubnet, BySite, ByTarget}

// Group counts the addresses of one cause, subnet, site or target.
type Group struct {
	Name      string             `json:"name"`
	Addresses int                `json:"addresses" doc:"How many with a verdict it concerns."`
	Failed    int                `json:"failed"`
	Causes    map[task.Cause]int `json:"causes" doc:"Failed checks by cause."`
	Commonest string             `json:"commonest,omitempty" doc:"The failure that most of them have."`
}

// tally counts each address once, however many of its checks belong to the group.
type tally struct {
	addresses, failed    int
	lastSeen, lastFailed int32
	failures             map[failure]int
}

// tally counts the latest address in a group.
func (s *Survey) tally(by Dimension, name string) *tally {
	if s.groups[by] == nil {
		s.groups[by] = map[string]*tally{}
	}
	t := s.groups[by][name]
	if t == nil {
		t = &tally{lastSeen: -1, lastFailed: -1}
		s.groups[by][name] = t
	}
	if t.lastSeen != s.latest() && (by == BySubnet || s.roles[s.latest()] != Neighbor) {
		t.lastSeen, t.addresses = s.latest(), t.addresses+1
	}
	return t
}

func (t *tally) fail(f failure, place int32) {
	if t.failures == nil {
		t.failures = map[failure]int{}
	}
	t.failures[f]++
	if t.lastFailed != place {
		t.lastFailed, t.failed = place, t.failed+1
	}
}

func (s *Survey) groupsBy(by Dimension) []Group {
	groups := []Group{}
	for name, t := range s.groups[by] {
		if t.addresses == 0 || (by == BySubnet && t.failed == 0) {
			continue
		}
		g, most := Group{Name: name, Addresses: t.addresses, Failed: t.failed, Causes: map[task.Cause]int{}}, 0
		if by == ByCause || name == selfCheck { // which concern all
			g.Addresses = s.inScope
		}
		for f, count := range t.failures {
			g.Causes[f.cause] += count
			if text := f.String(); count > most || (count == most && text < g.Commonest) {
				g.Commonest, most = text, count
			}
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Or(b.Failed-a.Failed, cmp.Compare(a.Name, b.Name)) })
	return groups
}
