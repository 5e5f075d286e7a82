package reaction

import (
	"cmp"
	"fmt"
	"time"

	"opsmesh/fsm/access"
	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/rulebook"
	"opsmesh/fsm/workflow"
)

// Limits on the reactions that wait in one lane.
const (
	MaxWaiting      = 20_000
	maxWaitingBytes = 64 << 20
)

// metadataPatience is how long a job for a node's latest metadata waits for that node.
const metadataPatience = 30 * 24 * time.Hour

// live is a reaction that waits for its turn, or for the job or run of one of its steps.
type live struct {
	Reaction Reaction `cbor:"Reaction"`
	Key      string   `cbor:"Key"`
	Size     int      `cbor:"Size"`
	Begun    bool     `cbor:"Begun"`
	Next     int      `cbor:"Next"` // index of the first step not started
	Awaited  string   `cbor:"Awaited"`
}

// lane holds reactions in order. Only its first has begun.
type lane struct {
	queue []*live
	bytes int
}

func (r *live) tallyKey() string { return MemoryPrefix(r.Reaction.Rulebook) + r.Reaction.Rule }

func (r *live) laneKey() string {
	return MemoryPrefix(r.Reaction.Rulebook) + cmp.Or(r.Reaction.Lane, r.Key)
}

func (m *Machine) index(r *live) *lane {
	l := cmp.Or(m.lanes[r.laneKey()], &lane{})
	m.lanes[r.laneKey()], l.queue, l.bytes = l, append(l.queue, r), l.bytes+r.Size
	return l
}

func (m *Machine) admit(r *live) {
	if r.Reaction.Outcome != Fired {
		m.report(r, r.Reaction.Outcome, r.Reaction.Reason)
		return
	}
	r.Key = core.NumberKey(m.ledger.Next("reaction", 0))
	if l := m.lanes[r.laneKey()]; l != nil {
		if r.Size = len(core.Encode(r)); len(l.queue) > MaxWaiting || l.bytes+r.Size > maxWaitingBytes {
			m.report(r, Failed, fmt.Sprintf("not started: %d earlier reactions are still waiting for their turn", len(l.queue)-1))
			return
		}
	}
	if len(m.index(r).queue) > 1 {
		m.live.Put(r.Key, r)
	} else {
		m.proceed(r)
	}
}

// proceed takes a lane, from its first reaction on, as far as it can go without waiting.
func (m *Machine) proceed(r *live) {
	key := r.laneKey()
	for l := m.lanes[key]; len(l.queue) > 0; l.queue[0], l.queue = nil, l.queue[1:] {
		if r = l.queue[0]; m.work(r) {
			m.live.Put(r.Key, r)
			return
		}
		if l.bytes -= r.Size; m.live.Get(r.Key) != nil {
			m.live.Delete(r.Key)
		}
	}
	delete(m.lanes, key)
}

// work starts a reaction's steps in turn, and reports whether it now waits for one.
func (m *Machine) work(r *live) (waits bool) {
	book := m.book(r.Reaction.Rulebook)
	if book == nil {
		return false
	}
	patience := book.Patience() - m.ledger.Now().Sub(r.Reaction.Due)
	if m.peers.Watches.Latest(book.Name, r.Reaction.Tag, r.Reaction.Cause) {
		patience = metadataPatience
	}
	if !r.Begun {
		if r.Begun = true; patience < 0 {
			m.report(r, Expired, TooOld(book))
			return false
		}
		m.report(r, Fired, "")
	}
	defer m.ledger.ActFor(r.envelope())()
	for r.Next < len(r.Reaction.Steps) {
		step := r.Reaction.Steps[r.Next]
		r.Reaction.Steps[r.Next], r.Next = Step{Action: step.Action}, r.Next+1
		awaited, err := m.start(r, step, patience)
		if err != nil {
			m.fail(r, err.Error())
			return false
		}
		if awaited != "" {
			r.Awaited = awaited
			return true
		}
	}
	return false
}

// TooOld is the reason for Expired.
func TooOld(book *rulebook.Rulebook) string {
	return fmt.Sprintf("the trigger is older than the max_age of %s", param.Duration(book.Patience()))
}

// envelope makes work a consequence of the reaction. Whoever may send its event sets a rule off, so a rule has an
// operator's rights and no more.
func (r *live) envelope() core.Envelope {
	return core.Envelope{
		Owner: core.Owner{Kind: core.OwnerReaction, ID: r.Key},
		Principal: core.Principal{
			User: event.RuleSource + r.tallyKey(), Roles: []core.Role{access.Operator}, Others: r.Reaction.Senders,
		},
		Chain: core.Chain{
			Cause: r.Reaction.Cause, Depth: r.Reaction.Depth, Lineage: event.Lineage{Root: r.Reaction.Root, Trail: r.Reaction.Trail},
		},
	}
}

func (m *Machine) start(r *live, step Step, patience time.Duration) (awaited string, err error) {
	owner := r.envelope().Owner
	switch {
	case step.Event != nil:
		m.ledger.EmitAs(event.RuleSource+r.Reaction.Rulebook, step.Event.Tag, step.Event.Data)
	case step.Addresses != nil:
		_, err = m.peers.Addresses.Add(*step.Addresses)
	case step.Job != nil:
		// Work for the event's own node waits for it as long as the trigger stays fresh.
		if request := &step.Job.Request; step.Job.Local {
			request.StartWithin = param.Duration(max(patience, time.Minute))
		}
		started, err := m.peers.Jobs.Start(owner, step.Job.Request, step.Job.Terms)
		return started.JID, err
	case step.Workflow != nil:
		return m.peers.Runs.Start(owner, *step.Workflow, workflow.Terms{Context: step.Context})
	case step.Template != nil:
		return m.peers.Runs.StartJob(owner, *step.Template, workflow.Terms{Context: step.Context})
	}
	return "", err
}

// ended goes on after the job or run of a reaction's step.
func (m *Machine) ended(key string, end core.End) {
	r := m.live.Get(key)
	r.Awaited = ""
	if end.Outcome == core.Failed || end.Outcome == core.Canceled {
		m.fail(r, fmt.Sprintf("%s %s ended as %s: %s", end.Noun, end.ID, end.Outcome, end.Reason))
	}
	m.proceed(r)
}

// fail reports the step that was last started, and leaves out those after it.
func (m *Machine) fail(r *live, reason string) {
	m.report(r, Failed, r.Reaction.Steps[r.Next-1].Action+": "+reason)
	r.Next = len(r.Reaction.Steps)
}

func (m *Machine) report(r *live, outcome Outcome, reason string) {
	defer m.ledger.ActFor(r.envelope())()
	if m.since.Get(r.Reaction.Rulebook) != nil {
		tally := cmp.Or(m.tallies.Get(r.tallyKey()), &Tally{})
		if outcome == Fired {
			tally.Fired, tally.LastFired, tally.LastCause = tally.Fired+1, m.ledger.Now(), r.Reaction.Cause
		} else {
			tally.Problems, tally.Problem = tally.Problems+1, string(outcome)+": "+reason
		}
		m.tallies.Put(r.tallyKey(), tally)
	}
	shown := r.Reaction
	shown.Outcome, shown.Reason, shown.Steps = outcome, reason, nil
	m.ledger.Emit(TagPrefix+shown.Rulebook+"/"+string(outcome), core.JSON(shown))
}
