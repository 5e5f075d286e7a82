package survey

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"sort"
	"strings"

	"go4.org/netipx"

	"opsmesh/fsm/task"
)

const (
	// A block is the common factor if it has smallestBlock addresses that fail alike, and few that do not.
	smallestBlock = 4
	blockPercent  = 90
	// An answer is the usual one if usualAnswers addresses got it, and few got another.
	usualAnswers = 4
	usualPercent = 75

	// MaxFindings bounds the findings, and the outliers.
	MaxFindings = 200
	examples    = 5
	// maxAnswers bounds the different answers that are told apart for one check.
	maxAnswers = 1000
)

// Finding is some addresses that have something in common.
type Finding struct {
	Text     string     `json:"text"`
	Block    string     `json:"block,omitempty" doc:"The CIDR block, if nearly all of one are alike."`
	Count    int        `json:"count"`
	Of       int        `json:"of" doc:"The addresses with a verdict in the block, or in all."`
	Cause    task.Cause `json:"cause,omitempty"`
	What     []string   `json:"what"`
	Examples []string   `json:"examples"`
}

func (f Finding) sentence() string {
	what := strings.Join(f.What[:min(len(f.What), 3)], "; ")
	if len(f.What) > 3 {
		what += fmt.Sprintf("; and %d more", len(f.What)-3)
	}
	switch {
	case f.Block != "" && f.Count == f.Of:
		return fmt.Sprintf("all %d of %s: %s", f.Count, f.Block, what)
	case f.Block != "":
		return fmt.Sprintf("%d of the %d of %s: %s", f.Count, f.Of, f.Block, what)
	case f.Count > len(f.Examples):
		return fmt.Sprintf("%s and %d more: %s", strings.Join(f.Examples, ", "), f.Count-len(f.Examples), what)
	}
	return strings.Join(f.Examples, ", ") + ": " + what
}

func commonPrefix(a, b netip.Addr) netip.Prefix {
	block := netip.PrefixFrom(a, a.BitLen())
	for block.Bits() > 0 && !block.Contains(b) {
		block = netip.PrefixFrom(a, block.Bits()-1)
	}
	return block.Masked()
}

// compare orders addresses as their keys do.
func compare(a, b netip.Addr) int {
	return netip.AddrFrom16(a.As16()).Compare(netip.AddrFrom16(b.As16()))
}

// within counts the addresses with a verdict in a block.
func (s *Survey) within(block netip.Prefix) int {
	first, _ := slices.BinarySearchFunc(s.judged, block.Addr(), compare)
	last, found := slices.BinarySearchFunc(s.judged, netipx.PrefixLastIP(block), compare)
	if found {
		last++
	}
	return last - first
}

// split halves the span of the members until they nearly fill it. It gives each such block to found, and returns the
// members that are in none.
func (s *Survey) split(m, scattered members, found func(netip.Prefix, members)) members {
	if len(m) < smallestBlock {
		return append(scattered, m...)
	}
	first, last := s.judged[m[0]], s.judged[m[len(m)-1]]
	block := commonPrefix(first, last)
	inFirstHalf := netip.PrefixFrom(first, block.Bits()+1).Contains
	if first.Is4() != last.Is4() {
		inFirstHalf = func(ip netip.Addr) bool { return ip.Is4() == first.Is4() }
	} else if 100*len(m) >= blockPercent*s.within(block) {
		found(block, m)
		return scattered
	}
	half := max(1, sort.Search(len(m), func(i int) bool { return !inFirstHalf(s.judged[m[i]]) }))
	return s.split(m[half:], s.split(m[:half], scattered, found), found)
}

// collector joins the findings that are about the same addresses, since a blocked subnet fails many checks.
type collector struct {
	*Survey
	bySet map[string]*Finding
}

func (c collector) add(m members, cause task.Cause, what string) {
	note := func(block netip.Prefix, m members) {
		shown := slices.DeleteFunc(slices.Clone(m), func(place int32) bool { return c.roles[place] != Shown })
		if len(shown) == 0 {
			return
		}
		if !block.IsValid() { // what is said of a block is true of the whole of it
			m = shown
		}
		set := fmt.Sprint(block, m)
		f := c.bySet[set]
		if f == nil {
			f = &Finding{Count: len(m), Of: c.inScope, Cause: cause}
			if block.IsValid() {
				f.Block, f.Of = block.String(), c.within(block)
			}
			for _, place := range shown[:min(len(shown), examples)] {
				f.Examples = append(f.Examples, c.judged[place].String())
			}
			c.bySet[set] = f
		}
		f.What, f.Cause = append(f.What, what), min(f.Cause, cause)
	}
	if scattered := c.split(m, nil, note); len(scattered) > 0 {
		note(netip.Prefix{}, scattered)
	}
}

func (c collector) sorted() []Finding {
	findings := []Finding{}
	for _, f := range c.bySet {
		slices.Sort(f.What)
		f.Text = f.sentence()
		findings = append(findings, *f)
	}
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Text, b.Text)) })
	return findings[:min(len(findings), MaxFindings)]
}

func (s *Survey) findings() []Finding {
	c := collector{s, map[string]*Finding{}}
	for f, m := range s.failures {
		c.add(m, f.cause, f.String())
	}
	return c.sorted()
}

// answers is what the addresses that passed one check got.
type answers struct {
	total  int
	byText map[string]members
	byBody map[body]members
}

type body struct {
	answer string
	digest uint32
}

func (s *Survey) noteAnswer(of check, c task.Check) {
	if c.Answer == "" {
		return
	}
	got := s.answers[of]
	if got == nil {
		got = &answers{byText: map[string]members{}, byBody: map[body]members{}}
		s.answers[of] = got
	}
	got.total++
	join(got.byText, c.Answer, s.latest())
	join(got.byBody, body{c.Answer, c.Digest}, s.latest())
}

func join[K comparable](sets map[K]members, key K, place int32) {
	if m := sets[key]; m != nil || len(sets) < maxAnswers {
		sets[key] = append(m, place)
	}
}

func usual[K comparable](sets map[K]members, total int) (key K, exists bool) {
	for candidate, m := range sets {
		if len(m) >= usualAnswers && 100*len(m) >= usualPercent*total {
			return candidate, true
		}
	}
	return key, false
}

func (s *Survey) outliers() []Finding {
	c := collector{s, map[string]*Finding{}}
	for of, got := range s.answers {
		answer, exists := usual(got.byText, got.total)
		if !exists {
			continue
		}
		for other, m := range got.byText {
			if other != answer {
				c.add(m, "", fmt.Sprintf("%s from %s, where %d others got %s", other, of.target,
					len(got.byText[answer]), answer))
			}
		}
		page, exists := usual(got.byBody, got.total)
		var odd members
		for other, m := range got.byBody {
			if exists && other.answer == answer && other != page {
				odd = append(odd, m...)
			}
		}
		slices.Sort(odd)
		c.add(odd, "", fmt.Sprintf("another body from %s than %d others got", of.target, len(got.byBody[page])))
	}
	return c.sorted()
}
