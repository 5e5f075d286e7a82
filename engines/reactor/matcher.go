// Package reactor matches events against rulebooks on the leader. It only decides: a batch of its decisions, with
// its memory and its place on the bus, is one command, which makes each reaction happen exactly once.
package reactor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"opsmesh/engines/supervise"
	"opsmesh/fsm/event"
	"opsmesh/fsm/reaction"
	"opsmesh/fsm/spec/rulebook"
	"opsmesh/fsm/watch"
)

// Keys seal and open values.
type Keys interface {
	SealValue(json.RawMessage) json.RawMessage
	// OpenValue gives nil for what is not the mesh's own ciphertext.
	OpenValue(ciphertext []byte) json.RawMessage
}

// Matcher turns events, and the passing of time, into reactions.
type Matcher struct {
	keys Keys
	// latest tells the newest metadata, which is never too old.
	latest func(rulebook, tag string, seq uint64) bool

	books     []*book
	memory    *memory
	work      work
	scope     map[string]any // reused
	trying    *rule          // which is blamed for a panic
	reactions []reaction.Reaction
	bytes     int // of the events behind the reactions
}

// NewMatcher compiles rulebooks, and takes up the memory of earlier batches.
func NewMatcher(books []reaction.Book, remembered map[string][]byte, keys Keys, latest func(rulebook, tag string, seq uint64) bool) *Matcher {
	m := &Matcher{keys: keys, latest: latest, scope: map[string]any{}, work: work{ctx: context.Background()}}
	for _, b := range books {
		m.books = append(m.books, compile(b))
	}
	m.memory = recall(m.books, remembered, keys)
	return m
}

// Wants reports whether any rulebook could hear an event with the tag.
func (m *Matcher) Wants(tag string) bool {
	return strings.HasPrefix(tag, watch.SourcePrefix) || strings.HasPrefix(tag, watch.MetadataPrefix) ||
		slices.ContainsFunc(m.books, func(b *book) bool {
			return slices.ContainsFunc(b.buses, func(reader bus) bool { return reader.tag.Match(tag) })
		})
}

// Take matches the next event, whose values are still sealed. now is the time by which its age is judged.
func (m *Matcher) Take(e event.Event, now time.Time) {
	m.Pass(e.Time)
	t := newTrigger(e, m.keys)
	for _, b := range m.books {
		h := hit{Event: e, trigger: t}
		m.trying = nil
		err := supervise.Recover(func() error {
			m.hear(b, h, now)
			return nil
		})
		if err != nil && len(b.rules) > 0 {
			m.decline(cmp.Or(m.trying, b.rules[0]), h, reaction.Failed, err.Error())
		}
	}
}

func (m *Matcher) hear(b *book, h hit, now time.Time) {
	var heard bool
	if h.Hearing, heard = b.hears(h.trigger); !heard {
		return
	}
	if candidates := b.candidates(h.trigger.scopeAs(h.Hearing, opened)); len(candidates) > 0 {
		m.offer(b, candidates, h, now)
	}
}

// offer tries the rules in order. The first that takes the event ends the search, unless the rulebook says otherwise.
func (m *Matcher) offer(b *book, candidates []int, h hit, now time.Time) {
	m.scope["event"], m.scope["vars"] = h.seen(opened), b.vars
	m.work.renew()
	outcome, reason := m.judge(b, h, now)
	for _, i := range candidates {
		r := b.rules[i]
		m.trying = r
		entry := m.firstMet(r)
		var taken bool
		switch {
		case outcome == reaction.Fired && r.Condition.Joins():
			taken = m.join(r, h, entry)
			delete(m.scope, "events")
		case entry < 0:
		case outcome == reaction.Fired:
			h.Name, taken = r.names[entry], true
			m.throttle(r, h)
		case outcome != "":
			m.decline(r, h, outcome, reason)
			taken = true
		}
		if m.reportTrouble(r, h, outcome) || (taken && !b.MatchMultipleRules) {
			return
		}
	}
}

// judge says whether an event may fire a rule. An empty outcome means that it is not even reported.
func (m *Matcher) judge(b *book, h hit, now time.Time) (reaction.Outcome, string) {
	e := h.trigger
	switch depth := m.depth(b, h); {
	case !h.Hearing.trusted:
		return reaction.Refused, e.Source + " may not trigger this rulebook: if it should, name it in the source's from"
	// A rule may answer the report of a loop, but what follows from that goes no further.
	case depth == reaction.MaxDepth+1 && strings.HasPrefix(e.Tag, reaction.TagPrefix) && strings.HasSuffix(e.Tag, "/"+string(reaction.Looped)):
	case depth > reaction.MaxDepth:
		return "", ""
	case depth == reaction.MaxDepth:
		return reaction.Looped, fmt.Sprintf("stopped as a loop: the event follows from %d reactions in a row", depth)
	}
	if now.Sub(e.happened()) > b.Patience() && !m.latest(b.Name, e.Tag, e.Seq) {
		return reaction.Expired, reaction.TooOld(b.Rulebook)
	}
	return reaction.Fired, ""
}

// addressOf names the address that an event is about.
func addressOf(h hit) string {
	if strings.HasPrefix(h.Event.Tag, "mesh/ip/") {
		return segment(h.Event.Tag, 2)
	}
	return ""
}

// depth also counts the rechecks of an address, whose results come from a queue and so have no one cause.
func (m *Matcher) depth(b *book, h hit) uint64 {
	if address := addressOf(h); address != "" {
		if n := m.memory.notes[recheckKey(b, address)]; n != nil {
			return max(h.Event.Depth, uint64(n.Count))
		}
	}
	return h.Event.Depth
}

func recheckKey(b *book, address string) string {
	return reaction.MemoryPrefix(b.Name) + "ip/" + address
}

func (m *Matcher) begin(r *rule, hits []hit) reaction.Reaction {
	last := slices.MaxFunc(hits, func(a, b hit) int { return cmp.Compare(a.Event.Seq, b.Event.Seq) })
	begun := reaction.Reaction{Rulebook: r.book.Name, Rule: r.Name, Cause: last.Event.Seq, Tag: last.Event.Tag, Node: last.trigger.node}
	for _, h := range hits {
		begun.Depth, begun.Node = max(begun.Depth, m.depth(r.book, h)+1), cmp.Or(begun.Node, h.trigger.node)
		if m.bytes += len(h.Event.Data) + 256; len(hits) > 1 {
			begun.Events = append(begun.Events, h.Event.Seq)
		}
	}
	return begun
}

func (m *Matcher) decline(r *rule, h hit, outcome reaction.Outcome, reason string) {
	declined := m.begin(r, []hit{h})
	declined.Outcome, declined.Reason = outcome, reason
	m.reactions = append(m.reactions, declined)
}

// fire renders all the actions first, so that a rule which cannot be rendered does nothing.
func (m *Matcher) fire(r *rule, hits []hit, due time.Time) {
	fired := m.begin(r, hits)
	fired.Outcome, fired.Due = reaction.Fired, due
	f := &firing{rule: r, hits: hits, node: fired.Node, keys: m.keys, budget: &m.work.budget}
	for i, action := range r.Steps() {
		step := reaction.Step{Action: action.Types()[0]}
		err := supervise.Recover(func() (err error) {
			step, err = f.step(action, r.arguments[i])
			return err
		})
		if err != nil {
			m.work.failed()
			fired.Outcome, fired.Reason, fired.Steps = reaction.Failed, step.Action+": "+err.Error(), nil
			break
		}
		fired.Steps = append(fired.Steps, step)
		if address := addressOf(hits[len(hits)-1]); address != "" && (step.Addresses != nil || step.Workflow != nil) {
			m.memory.put(r, &note{Key: recheckKey(r.book, address), Kind: recheck, Count: int(fired.Depth), Until: due.Add(r.book.Patience())})
		}
	}
	fired.Lane = laneOf(r.book.Rulebook, fired)
	m.reactions = append(m.reactions, fired)
}

// laneOf orders reactions by the node that they come from, or else by the nodes that they go to.
func laneOf(b *rulebook.Rulebook, r reaction.Reaction) string {
	if b.ExecutionStrategy == "parallel" {
		return ""
	}
	if r.Node != "" {
		return "from " + r.Node
	}
	for _, step := range r.Steps {
		if step.Job != nil {
			return "to " + step.Job.Target
		} else if step.Template != nil {
			return "to " + step.Template.Name + " " + strings.Join(step.Template.Limits, " ")
		}
	}
	return ""
}

// Drain returns and clears what has been decided so far.
func (m *Matcher) Drain() reaction.Batch {
	batch := reaction.Batch{Reactions: m.reactions, Memory: m.memory.drain()}
	m.reactions, m.bytes = nil, 0
	return batch
}

// Limits on one batch, which is applied in one go.
const (
	batchReactions = 512
	batchBytes     = 1 << 20
)

// Full reports whether it is time to drain.
func (m *Matcher) Full() bool { return len(m.reactions) >= batchReactions || m.bytes >= batchBytes }
