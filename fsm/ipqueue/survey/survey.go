// Package survey makes sense of many verdicts: it counts failures by what they have in common, and finds the blocks
// of addresses that fail alike.
package survey

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/task"
)

// Evidence is what lies behind a verdict. It decodes from a stored address.
type Evidence struct {
	Reason  string           `cbor:"reason"`
	Checks  []task.Check     `cbor:"checks"`
	Sources []ipqueue.Source `cbor:"sources"`
}

// Survey takes in addresses in numeric order. The zero Survey is ready.
type Survey struct {
	totals   ipqueue.Totals
	unjudged int
	judged   []netip.Addr
	roles    []Role // of the judged
	inScope  int    // how many of them are not neighbors
	groups   map[Dimension]map[string]*tally
	failures map[failure]members
	answers  map[check]*answers
}

// Role is an address's part in a survey. A filter narrows what is shown, but not what that is measured against.
type Role uint8

// The roles.
const (
	// Shown is an address that was selected.
	Shown Role = iota
	// Hidden is one of the addresses asked about, which its state, result or cause has left out.
	Hidden
	// Neighbor is any other address. It counts only toward the blocks that it lies in.
	Neighbor
)

// members are places in Survey.judged, rising.
type members []int32

// check is one check of one source, whatever the address.
type check struct {
	site   string // empty for egress
	target string // for a site, the protocol and port
	kind   spec.CheckType
}

// failure is one way in which a check fails.
type failure struct {
	check
	cause  task.Cause
	status string
}

const selfCheck = "the self-check"

func checkOf(c task.Check) check {
	if site, inbound := strings.CutPrefix(c.Source, "inbound-"); inbound {
		return check{site, strings.TrimPrefix(ipqueue.CheckName("", c.Type, c.Target), " "), c.Type}
	} else if c.Type == spec.CheckReverseDNS {
		return check{"", "reverse DNS", c.Type}
	}
	return check{"", c.Target, c.Type}
}

func (f failure) String() string {
	if f.cause == task.CauseOther {
		f.cause = "a failure"
	}
	switch {
	case f.cause == task.CauseMismatch:
		return "the IP echo saw another address"
	case f.site != "" && f.target == "":
		return "no word from site " + f.site
	case f.site != "":
		return fmt.Sprintf("%s on %s from site %s", f.cause, f.target, f.site)
	case f.status != "":
		return f.status + " from " + f.target
	case f.cause == task.CauseListed:
		return "listed by " + f.target
	case f.kind == "" || f.kind == spec.CheckReverseDNS || strings.Contains(f.target, "://"):
		return fmt.Sprintf("%s on %s", f.cause, f.target)
	}
	return fmt.Sprintf("%s on %s to %s", f.cause, f.kind, f.target)
}

// Add takes in an address with the verdict that stands for it, which may be none.
func (s *Survey) Add(a ipqueue.Summary, evidence Evidence, role Role) {
	if a.Result == "" {
		if role == Shown {
			s.unjudged++
		}
		return
	}
	if s.failures == nil {
		s.groups, s.failures, s.answers = map[Dimension]map[string]*tally{}, map[failure]members{}, map[check]*answers{}
	}
	ip, _ := netip.ParseAddr(a.Address) // only addresses are stored
	if role == Shown {
		s.totals.Add(a.Result, 1)
	}
	if role != Neighbor {
		s.inScope++
	}
	s.judged, s.roles = append(s.judged, ip), append(s.roles, role)
	subnet := s.tally(BySubnet, subnetOf(ip).String())
	for _, c := range evidence.Checks {
		f := failure{check: checkOf(c), cause: cmp.Or(c.Cause, task.CauseOther)}
		site, target := s.tally(BySite, cmp.Or(f.site, c.Source)), s.tally(ByTarget, f.target)
		if c.Success {
			s.noteAnswer(f.check, c)
			continue
		}
		if words := strings.Fields(c.Answer); c.Cause == task.CauseStatus {
			f.status = strings.Join(words[:min(2, len(words))], " ")
		}
		s.fail(f, subnet, site, target)
	}
	if a.Result != ipqueue.Pass && len(evidence.Checks) == 0 {
		s.fail(failure{check: check{target: selfCheck}, cause: cmp.Or(a.Cause, task.CauseOther)}, subnet,
			s.tally(ByTarget, selfCheck))
		return
	}
	for _, source := range evidence.Sources {
		if site, inbound := strings.CutPrefix(source.Name, "inbound-"); inbound && !source.Complete {
			s.fail(failure{check: check{site: site}, cause: task.CauseSilent}, subnet, s.tally(BySite, site))
		}
	}
}

// latest is the place of the address that is being added.
func (s *Survey) latest() int32 { return int32(len(s.judged) - 1) }

func (s *Survey) fail(f failure, tallies ...*tally) {
	s.failures[f] = append(s.failures[f], s.latest())
	if s.roles[s.latest()] != Shown {
		return
	}
	for _, t := range append(tallies, s.tally(ByCause, string(f.cause))) {
		t.fail(f, s.latest())
	}
}

func subnetOf(ip netip.Addr) netip.Prefix {
	if ip.Is4() {
		return netip.PrefixFrom(ip, 24).Masked()
	}
	return netip.PrefixFrom(ip, 64).Masked()
}

// Summary is the verdicts that stand, and what those that are not a pass have in common.
type Summary struct {
	Addresses int `json:"addresses"`
	ipqueue.Totals
	Unjudged int       `json:"no_verdict"`
	By       Dimension `json:"by"`
	Groups   []Group   `json:"groups" doc:"Most failures first. Subnets without any are left out."`
	Findings []Finding `json:"findings" doc:"Addresses that fail alike, the most first."`
	Outliers []Finding `json:"outliers" doc:"Addresses that passed a check with another answer than most others got."`
}

// Summary sums up what has been added.
func (s *Survey) Summary(by Dimension) Summary {
	return Summary{
		Addresses: s.totals.Judged() + s.unjudged, Totals: s.totals, Unjudged: s.unjudged,
		By: by, Groups: s.groupsBy(by), Findings: s.findings(), Outliers: s.outliers(),
	}
}
