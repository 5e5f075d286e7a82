package screen

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"opsmesh/fsm/spec"
	"opsmesh/mesh/client"
	"opsmesh/tui/rows"
	"opsmesh/tui/text"
)

// trigger is something that acts by itself.
type trigger struct {
	kind, name, state string
	does, problem     string
	last, next        time.Time
	lag, deadLetters  int
	// resource is the one that defines it.
	resource  spec.Header
	lastCause uint64
	lastRun   string
}

func (t trigger) key() string { return t.kind + " " + t.name }

var triggerKind = rows.Kind[trigger]{
	Key:     trigger.key,
	Words:   func(t trigger) []string { return []string{t.kind, t.name, t.does, t.problem} },
	Class:   func(t trigger) string { return t.state },
	Classes: []string{"active", "failing", "disabled"},
}

func triggerState(enabled, failing bool) string {
	switch {
	case !enabled:
		return "disabled"
	case failing:
		return "failing"
	}
	return "active"
}

func readSchedules(ctx context.Context, mesh *client.Client) (triggers []trigger, err error) {
	schedules, err := mesh.Schedules(ctx)
	for _, s := range schedules {
		triggers = append(triggers, trigger{
			kind: "schedule", name: s.Name, state: triggerState(s.Enabled, s.Problem != ""), does: "starts " + s.Workflow, problem: s.Problem,
			last: s.Last, next: s.Next, lastRun: s.LastRun, resource: spec.Header{Kind: spec.KindSchedule, Name: s.Name},
		})
	}
	return triggers, err
}

func readSubscriptions(ctx context.Context, mesh *client.Client) (triggers []trigger, err error) {
	subscriptions, err := mesh.Subscriptions(ctx)
	for _, s := range subscriptions {
		t := trigger{
			kind: "subscription", name: s.Name, does: "has dealt with event " + seqOf(s.Delivered), problem: s.Problem,
			lag: int(s.Lag), deadLetters: s.DeadLetters, resource: spec.Header{Kind: spec.KindSubscription, Name: s.Name},
		}
		if s.DeadLetters > 0 {
			t.problem = cmp.Or(t.problem, text.Count(s.DeadLetters, "dead letter"))
		}
		t.state = triggerState(true, t.problem != "" || s.Retired)
		triggers = append(triggers, t)
	}
	return triggers, err
}

func readRules(ctx context.Context, mesh *client.Client) (triggers []trigger, err error) {
	rules, err := mesh.Rules(ctx)
	for _, r := range rules {
		t := trigger{
			kind: "rule", name: r.Rulebook + "/" + r.Name, state: triggerState(r.Enabled, false),
			does: strings.Join(r.Actions, ", ") + "; fired " + text.Count(int(r.Fired), "time"),
			last: r.LastFired, lastCause: r.LastCause, lag: int(r.Lag), resource: spec.Header{Kind: spec.KindRulebook, Name: r.Rulebook},
		}
		if r.Active > 0 {
			t.does += ", " + number(r.Active) + " under way"
		}
		// A problem may be long past, so it does not make the rule a failing one.
		if r.Problems > 0 {
			t.problem = text.Count(int(r.Problems), "problem") + "; the last: " + r.Problem
		}
		triggers = append(triggers, t)
	}
	return triggers, err
}

// readWatches gives the beacons, and the rulebooks' sources that run on nodes.
func readWatches(ctx context.Context, mesh *client.Client) (triggers []trigger, err error) {
	beacons, err := mesh.Beacons(ctx)
	if err != nil {
		return nil, err
	}
	sources, err := mesh.Sources(ctx)
	for _, w := range append(beacons, sources...) {
		t := trigger{
			kind: "beacon", name: path.Join(w.Rulebook, w.Name), state: triggerState(true, len(w.Failing) > 0), last: w.LastEvent,
			does:     w.Type + " on " + text.Count(len(w.Nodes), "node") + "; " + text.Count(int(w.Events), "event"),
			resource: spec.Header{Kind: spec.KindBeacon, Name: w.Name},
		}
		if w.Rulebook != "" {
			t.kind, t.resource = "source", spec.Header{Kind: spec.KindRulebook, Name: w.Rulebook}
		}
		var troubles []string
		for _, node := range slices.Sorted(maps.Keys(w.Failing)) {
			troubles = append(troubles, node+": "+w.Failing[node])
		}
		t.problem = someOf(troubles)
		triggers = append(triggers, t)
	}
	return triggers, err
}

func readTriggers(ctx context.Context, mesh *client.Client) (*rows.Table[trigger], error) {
	var all []trigger
	for _, read := range []func(context.Context, *client.Client) ([]trigger, error){readRules, readWatches, readSchedules, readSubscriptions} {
		some, err := read(ctx, mesh)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return rows.New(triggerKind, all), nil
}
