package screen

import (
	"fmt"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/gate"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/workflow"
	"opsmesh/tui/live"
	"opsmesh/tui/rows"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

// concern is one thing that needs a person.
type concern struct {
	noun, id, state string
	about, detail   string
	since           time.Time
	place           int
	open            opener
}

var concernKind = rows.Kind[concern]{
	Key:   func(c concern) string { return c.noun + " " + c.id },
	Words: func(c concern) []string { return []string{c.noun, c.id, c.state, c.about, c.detail} },
}

const (
	// mostOfAKind keeps one kind of trouble from burying the others. Its own screen has the rest.
	mostOfAKind = 200
	// failuresMatter is how long a failed run stays on the overview.
	failuresMatter = 24 * time.Hour
)

// attention finds the concerns among the mesh's records.
type attention struct {
	env       *ui.Env
	triggers  *triggers
	gates     rows.View[gate.Gate]
	runs      rows.View[workflow.Summary]
	nodes     rows.View[roster.Node]
	addresses rows.View[address]
}

func newAttention(env *ui.Env, triggers *triggers) *attention {
	a := &attention{env: env, triggers: triggers}
	a.gates.SetFilter("pending")
	a.gates.SetOrder(rows.Order[gate.Gate]{Rank: gateUrgency})
	a.runs.SetFilter("!running !waiting !queued !success !canceled")
	a.runs.SetOrder(rows.Order[workflow.Summary]{Reversed: true, Rank: func(r *workflow.Summary) int64 { return r.Finished.UnixMilli() }})
	a.nodes.SetFilter("!alive !left")
	a.addresses.SetFilter("blocked")
	return a
}

func first[T any](view *rows.View[T], table *rows.Table[T], limit int) []T {
	view.Sync(table)
	records := make([]T, min(limit, view.Len()))
	for i := range records {
		records[i] = view.At(i).Value()
	}
	return records
}

func (a *attention) table() *rows.Table[concern] {
	var all []concern
	for _, g := range first(&a.gates, a.env.Gates, mostOfAKind) {
		all = append(all, concern{noun: "gate", id: g.ID, state: string(g.State), about: g.Workflow, detail: g.Message, since: g.Created, open: openGate})
	}
	for _, n := range first(&a.nodes, a.env.Nodes, mostOfAKind) {
		detail := "the mesh has lost this " + string(n.Role)
		if n.Awaiting {
			detail = "this " + string(n.Role) + " asks to join"
		} else if n.State == roster.Pending {
			detail = "this " + string(n.Role) + " has not linked yet"
		}
		all = append(all, concern{noun: "node", id: n.Name, state: string(n.State), about: labelsOf(n), detail: detail, since: n.Since, open: openNode})
	}
	all = append(all, a.failedRuns()...)
	a.triggers.Sync()
	for t := range a.triggers.Value.All() {
		if t.state == "failing" {
			open := func(*ui.Env, string) ui.Screen { return a.triggers.open(t.key()) }
			all = append(all, concern{noun: t.kind, id: t.name, state: t.state, detail: t.problem, since: t.last, open: open})
		}
	}
	all = append(all, pausedQueues(a.env)...)
	for _, ip := range first(&a.addresses, a.env.Addresses, mostOfAKind) {
		all = append(all, concern{noun: "address", id: ip.Address, state: string(ip.State), about: ip.Validation, detail: ip.Reason, since: ip.Finished, open: openAddress})
	}
	for i := range all {
		all[i].place = i
	}
	return rows.New(concernKind, all)
}

// failedRuns gives the latest failure of each workflow.
func (a *attention) failedRuns() (failures []concern) {
	counts := map[string]int{}
	for _, r := range first(&a.runs, a.env.Runs, live.KeptRuns) {
		if a.env.Clock.Now.Sub(r.Finished) > failuresMatter {
			break
		}
		if r.Parent != "" || r.ResumedAs != "" { // its parent, or its successor, tells what came of it
			continue
		}
		if counts[r.Workflow]++; counts[r.Workflow] == 1 && len(failures) < mostOfAKind {
			failures = append(failures, concern{noun: "run", id: r.ID, state: string(r.State), about: r.Workflow, detail: r.Reason, since: r.Finished, open: openRun})
		}
	}
	for i, failure := range failures {
		// A run's id says nothing, so its workflow goes where even a narrow terminal shows it.
		name := failure.about
		if count := counts[name]; count > 1 {
			name = fmt.Sprintf("%s (%d times)", name, count)
		}
		failures[i].about, failures[i].detail = "", name+": "+failure.detail
	}
	return failures
}

func newConcerns(env *ui.Env, triggers *triggers) *browser[concern] {
	list := ui.NewList(env, []ui.Column[concern]{
		{Title: "NEEDS YOU", Max: 28, Cell: func(c concern) text.Line { return text.Strong.Of(c.noun + " " + c.id) }},
		{Title: "STATE", Cell: func(c concern) text.Line { return text.State(c.state) }},
		{Title: "OF", Max: 18, Spare: 1, Cell: func(c concern) text.Line { return text.Plain.Of(c.about) }},
		{Title: "SINCE", Spare: 2, Cell: func(c concern) text.Line { return text.Muted.Of(env.Clock.Ago(c.since)) }},
		{Title: "WHY", Max: 42, Cell: func(c concern) text.Line { return text.Plain.Of(c.detail) }},
	}, rows.Order[concern]{Rank: func(c *concern) int64 { return int64(c.place) }})
	list.Urgent = func(c concern) bool { return c.noun == "gate" }
	return &browser[concern]{
		env: env, title: "Overview", list: list, table: newAttention(env, triggers).table,
		empty:  loaded(env, "✓ Nothing needs you.\nPending gates, lost nodes, failed runs, paused queues and blocked addresses appear here."),
		name:   func(c concern) string { return c.id },
		detail: func(c concern) ui.Screen { return c.open(env, c.id) },
		actions: func(c concern) []ui.Binding {
			if n, _ := env.Nodes.Get(c.id); c.noun == "node" {
				return nodeActions(env, n)
			}
			if c.noun == "queue" {
				return []ui.Binding{pauseBinding(env)}
			}
			var g gate.Gate
			if c.noun == "gate" {
				g, _ = env.Gates.Get(core.IDKey(c.id))
			}
			return gateActions(env, g, list.Release)
		},
	}
}
