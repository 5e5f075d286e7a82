package reactor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"opsmesh/fsm/budget"
	"opsmesh/fsm/condition"
	"opsmesh/fsm/match"
	"opsmesh/fsm/reaction"
	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/rulebook"
	"opsmesh/fsm/watch"
)

// book is a rulebook, compiled. It was checked at apply. A condition or template that an earlier version accepted, and
// this one does not, fails when it is tried.
type book struct {
	reaction.Book
	vars  map[string]any
	buses []bus
	rules []*rule
	// A rule is in the index if each of its conditions needs some text at some path, and otherwise unindexed.
	index     []pathIndex
	unindexed []int
}

type bus struct {
	name string
	tag  match.Glob
	from []match.Glob
}

type pathIndex struct {
	path  condition.Path
	rules map[string][]int // by the text at the path
}

type rule struct {
	rulebook.Rule
	book       *book
	conditions []*condition.Condition
	names      []string // of each condition's event
	correlates bool     // whether a condition reads another's event
	groupBy    []condition.Path
	arguments  []rulebook.Arguments
}

func compile(source reaction.Book) *book {
	loader := rulebook.NewLoader(budget.New(context.Background()), source.Vars)
	b := &book{Book: source, vars: loader.Vars()}
	for _, s := range source.Sources {
		if s.Bus == nil {
			continue
		}
		reader := bus{name: s.Name}
		reader.tag, _ = match.ParseGlob(s.Bus.Tag)
		for _, sender := range s.Bus.From {
			glob, _ := match.ParseGlob(sender)
			reader.from = append(reader.from, glob)
		}
		b.buses = append(b.buses, reader)
	}
	for _, written := range source.Rules {
		if written.Active() {
			b.rules = append(b.rules, b.compileRule(written, loader))
		}
	}
	b.buildIndex()
	return b
}

func (b *book) compileRule(written rulebook.Rule, loader *rulebook.Loader) *rule {
	r := &rule{Rule: written, book: b}
	r.conditions, r.names, _ = loader.Conditions(written.Condition)
	r.correlates = slices.ContainsFunc(r.conditions, func(c *condition.Condition) bool { return slices.Contains(c.Roots(), "events") })
	if written.Throttle != nil {
		r.groupBy, _ = written.Throttle.Paths()
	}
	for _, action := range written.Steps() {
		arguments, _ := action.Arguments()
		r.arguments = append(r.arguments, arguments)
	}
	return r
}

func eventRequirements(c *condition.Condition) []condition.Requirement {
	return slices.DeleteFunc(c.Requirements(), func(r condition.Requirement) bool { return r.Path.Root() != "event" })
}

// buildIndex files each condition under the requirement that the fewest others share.
func (b *book) buildIndex() {
	key := func(r condition.Requirement) [2]string { return [2]string{r.Path.String(), r.Text} }
	shared, positions := map[[2]string]int{}, map[string]int{}
	for _, r := range b.rules {
		for _, c := range r.conditions {
			for _, required := range eventRequirements(c) {
				shared[key(required)]++
			}
		}
	}
	for i, r := range b.rules {
		if slices.ContainsFunc(r.conditions, func(c *condition.Condition) bool { return len(eventRequirements(c)) == 0 }) {
			b.unindexed = append(b.unindexed, i)
			continue
		}
		for _, c := range r.conditions {
			rarest := slices.MinFunc(eventRequirements(c), func(a, b condition.Requirement) int { return shared[key(a)] - shared[key(b)] })
			position, known := positions[rarest.Path.String()]
			if !known {
				position, b.index = len(b.index), append(b.index, pathIndex{path: rarest.Path, rules: map[string][]int{}})
				positions[rarest.Path.String()] = position
			}
			b.index[position].rules[rarest.Text] = append(b.index[position].rules[rarest.Text], i)
		}
	}
}

// candidates lists, in order, the rules that the event in the scope could match.
func (b *book) candidates(scope map[string]any) []int {
	var found []int
	for _, index := range b.index {
		value, _ := index.path.Lookup(scope)
		if text, ok := value.(string); ok {
			found = append(found, index.rules[text]...)
		}
	}
	if found == nil {
		return b.unindexed
	}
	found = append(found, b.unindexed...)
	slices.Sort(found)
	return slices.Compact(found)
}

// hearing is how a rulebook comes by an event.
type hearing struct {
	Source string `cbor:"Source"`
	Plugin string `cbor:"Plugin"`
	// Own marks an event of the rulebook's own sources, whose data is the whole of what rules see.
	Own     bool `cbor:"Own"`
	trusted bool
}

// hears finds the source through which the rulebook gets an event, if there is one.
func (b *book) hears(e *trigger) (found hearing, heard bool) {
	if e.Seq <= b.Since {
		return found, false
	}
	if e.addressee == b.Name {
		return b.ownSource(e), true
	}
	for _, reader := range b.buses {
		// A rule that heard its own reports by accident would loop.
		if !reader.tag.Match(e.Tag) || (strings.HasPrefix(e.Tag, reaction.TagPrefix) && !strings.HasPrefix(reader.tag.Prefix(), reaction.TagPrefix)) {
			continue
		}
		if found, heard = (hearing{Source: reader.name, Plugin: "opsmesh.bus", trusted: reader.trusts(e)}), true; found.trusted {
			break
		}
	}
	return found, heard
}

func (b *book) ownSource(e *trigger) hearing {
	name := segment(e.Tag, 3)
	for _, s := range b.Sources {
		if isMetadata := strings.HasPrefix(e.Tag, watch.MetadataPrefix); (isMetadata && s.Metadata != nil) || (!isMetadata && check.Slug(s.Name) == name) {
			return hearing{Source: s.Name, Plugin: s.Types()[0], Own: true, trusted: true}
		}
	}
	return hearing{Source: cmp.Or(name, watch.Posted), Plugin: "post_event", Own: true, trusted: true}
}

func (b bus) trusts(e *trigger) bool {
	return e.outsider == "" || slices.ContainsFunc(b.from, func(glob match.Glob) bool { return glob.Match(e.Source) || glob.Match(e.outsider) })
}
