package reactor_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"opsmesh/engines/reactor"
	"opsmesh/fsm"
	"opsmesh/fsm/event"
	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/reaction"
)

// leader gives a running reactor the state machine.
type leader struct {
	mu sync.Mutex
	*mesh
	committed func()
}

func (l *leader) Events(seq uint64, wanted func(string) bool) (events []event.Event, through uint64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	through = min(seq+1024, uint64(len(l.Rig.Events)))
	events = slices.Clone(l.Rig.Events[seq:through])
	return slices.DeleteFunc(events, func(e event.Event) bool { return !wanted(e.Tag) }), through, nil
}

func (*leader) Holds(uint64) bool { return true }

func (*leader) Await(ctx context.Context, _ uint64) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Millisecond):
	}
}

func (l *leader) Commit(batch reaction.Batch) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.committed()
	defer l.Pass(0)
	return fsmtest.Do(l.Rig, fsm.React, batch)
}

// runUntil runs a new reactor, as a new leader would, until the condition holds after a commit.
func (m *mesh) runUntil(holds func() bool) {
	m.Restart()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	place, _ := m.Cursors.Get(reaction.Cursor)
	matcher := reactor.NewMatcher(m.Reactions.Books(), m.Reactions.Memory(), keys{}, m.Watches.Latest)
	_, err := matcher.Run(ctx, &leader{mesh: m, committed: func() {
		if holds() {
			stop()
		}
	}}, place, nil)
	fsmtest.Equal(m.T, "error", err, nil)
}

func TestABacklogDelaysNoOtherRulebookAndLosesNothing(t *testing.T) {
	const storm, rule = 5000, "rules: [{name: r, condition: true, action: {none: }}]\n"
	m := newMesh(t, onBus+rule+"---\nkind: Rulebook\nname: other\nsources: [opsmesh.bus: {tag: alarm}]\n"+rule)
	var packer event.Packer
	for range storm {
		packer.Add("in", nil, []byte("{}"))
	}
	fsmtest.Must(m.Rig, fsm.Publish, fsm.Publication{Source: "user:admin", Blocks: packer.Blocks()})
	m.publishAs("alarm", "{}")

	m.runUntil(func() bool { return m.Reactions.List()[1].Fired > 0 })
	rules := m.Reactions.List()
	fsmtest.Equal(t, "the alarm waited for the whole storm", rules[0].Fired == storm, false)
	fsmtest.Equal(t, "the storm's rulebook lags more", rules[0].Lag > rules[1].Lag, true)
	m.runUntil(func() bool { return m.Reactions.List()[0].Fired >= storm })
	m.react()
	fsmtest.Equal(t, "fired", m.fired(), storm+1)
}

func TestOneEventCostsABoundedNumberOfBytes(t *testing.T) {
	var text strings.Builder
	text.WriteString(onBus + "hosts: all\ntarget: a\nmatch_multiple_rules: true\nrules:\n")
	for i := range 100 {
		fmt.Fprintf(&text, "- {name: r%d, condition: true, action: {run_playbook: {name: /p.yml}}}\n", i)
	}
	m := newMesh(t, text.String())
	m.publish(`"` + strings.Repeat("x", event.MaxData-2) + `"`)
	reactions := m.decide().Reactions
	fsmtest.Equal(t, "reactions", len(reactions), 17)
	fsmtest.Equal(t, reactions[16].Reason, strings.Contains(reactions[16].Reason, "more than 16 MiB"), true)
}
