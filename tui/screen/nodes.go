package screen

import (
	"context"
	"slices"
	"strings"

	"opsmesh/fsm/access"
	"opsmesh/fsm/roster"
	"opsmesh/tui/labels"
	"opsmesh/tui/rows"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

func newNodes(env *ui.Env) ui.Screen {
	type node = roster.Node
	table := func() *rows.Table[node] { return env.Nodes }
	return &browser[node]{
		env: env, title: "Nodes", table: table, summary: tallied(table),
		list: ui.NewList(env, []ui.Column[node]{
			{Title: "NODE", Max: 28, Cell: func(n node) text.Line { return text.Strong.Of(n.Name) }},
			{Title: "ROLE", Cell: func(n node) text.Line { return roleOf(env, n) }},
			{Title: "STATE", Cell: func(n node) text.Line { return text.State(n.State) }},
			{Title: "SINCE", Spare: 2, Cell: func(n node) text.Line { return text.Muted.Of(env.Clock.Ago(n.Since)) }},
			{Title: "ADDRESS", Spare: 4, Cell: func(n node) text.Line { return text.Muted.Of(n.Address) }},
			{Title: "VERSION", Max: 12, Spare: 3, Cell: func(n node) text.Line { return text.Muted.Of(n.Version) }},
			{Title: "TASKS", Spare: 1, Cell: func(n node) text.Line {
				if count := len(tasksOf(env, n.Name)); count > 0 {
					return text.Marked("running", number(count))
				}
				return text.Faint.Of("·")
			}},
			{Title: "LABELS", Max: 22, Cell: func(n node) text.Line { return text.Plain.Of(labelsOf(n)) }},
		}, rows.Order[node]{}, rows.Order[node]{Name: "state", Rank: func(n *node) int64 {
			return -rankOf(n.State, roster.Alive, roster.Left, roster.Failed, roster.Pending)
		}}, rows.Order[node]{Name: "role", Rank: func(n *node) int64 { return rankOf(n.Role, access.Server, access.Agent) }}),
		empty:   loaded(env, "No node has joined."),
		name:    func(n node) string { return n.Name },
		detail:  func(n node) ui.Screen { return openNode(env, n.Name) },
		actions: func(n node) []ui.Binding { return nodeActions(env, n) },
	}
}

func labelsOf(n roster.Node) string { return strings.Join(labels.Pairs(n.Labels), " ") }

func roleOf(env *ui.Env, n roster.Node) text.Line {
	if n.Name == env.Status.Leader {
		return text.Cat(text.Plain.Of(string(n.Role)), text.Accent.Of(" leader"))
	}
	return text.Plain.Of(string(n.Role))
}

// tasksOf lists the jobs that wait for a node, and the address that it holds.
func tasksOf(env *ui.Env, name string) (tasks []string) {
	for jid, awaited := range env.Awaited {
		if awaited[name] {
			tasks = append(tasks, jid)
		}
	}
	if held, holds := env.Holding[name]; holds {
		tasks = append(tasks, held)
	}
	return tasks
}

func openNode(env *ui.Env, name string) ui.Screen {
	p := newPage(env, "node "+name, func(sheet *text.Sheet) {
		n, member := env.Nodes.Get(name)
		if !member {
			sheet.Add(text.Muted.Of("No node is named " + name + "."))
			return
		}
		sheet.Field("State", text.Cat(text.State(n.State), text.Muted.Of(" since "+env.Clock.Stamp(n.Since))))
		if n.Awaiting {
			sheet.Field("Waits for", text.Warn.Of("an admin to accept or reject it"))
		}
		if n.Problem != "" {
			sheet.Field("Problem", text.Warn.Of(n.Problem))
		}
		sheet.Field("Role", roleOf(env, n))
		sheet.Field("Address", text.Plain.Of(n.Address))
		sheet.Field("Version", text.Plain.Of(n.Version))
		sheet.Field("Key", text.Plain.Of(n.ID))
		sheet.Field("Labels", text.Plain.Of(labelsOf(n)))
		sheet.Field("Proven", text.Plain.Of(strings.Join(labels.Proven(n), " ")))
		sheet.Heading("Current tasks")
		writeTasks(env, sheet, n)
	})
	p.actions = func() []ui.Binding {
		n, _ := env.Nodes.Get(name)
		return nodeActions(env, n)
	}
	return p
}

func writeTasks(env *ui.Env, sheet *text.Sheet, n roster.Node) {
	tasks := tasksOf(env, n.Name)
	switch {
	case len(tasks) > 0:
	case n.Role == access.Server && !n.RunsJobs:
		sheet.Add(text.Muted.Of("None: this server was started without --allow-jobs."))
	default:
		sheet.Add(text.Muted.Of("None."))
	}
	for _, id := range slices.Sorted(slices.Values(tasks)) {
		if j, isJob := env.Jobs.Get(id); isJob {
			sheet.Add(text.Join("  ", text.Marked("running", "job "+id), jobOrigin(j), jobCall(j)).Clip(sheet.Width))
		} else {
			sheet.Add(text.Marked("checking", "validating "+id))
		}
	}
}

func nodeActions(env *ui.Env, n roster.Node) []ui.Binding {
	admin := func(does string, do func(), key string) ui.Binding {
		return ui.Bind(does, do, key).Needing(access.Administer).Unless(n.Name == "", nothingSelected)
	}
	accept := admin("accept", func() { askAcceptance(env, n) }, "a").Unless(!n.Awaiting && n.NameFixed, "its name is already confirmed")
	accept.Quiet = !n.Awaiting
	return []ui.Binding{
		accept,
		admin("reject", func() {
			env.Confirm("Reject node "+n.Name+"?", "Reject", "Its key is turned away for good, and its name becomes free.", func(ctx context.Context) (string, error) {
				_, err := env.Mesh.RejectNode(ctx, n.Name)
				return "Rejected node " + n.Name, err
			})
		}, "r").Unless(!n.Awaiting, "it is not waiting to be accepted"),
		admin("run a command", func() { askCommand(env, n.Name) }, "x"),
		admin("label", func() { askLabels(env, n) }, "L"),
		admin("remove", func() {
			env.Confirm("Remove node "+n.Name+"?", "Remove", "It is locked out of the mesh, and its name becomes free.", func(ctx context.Context) (string, error) {
				_, err := env.Mesh.RemoveNode(ctx, n.Name)
				return "Removed node " + n.Name, err
			})
		}, "D").Quietly(),
	}
}

func askAcceptance(env *ui.Env, n roster.Node) {
	explanation := "You confirm that this machine is " + n.Name + ", so steps that target that name may give it secrets."
	if n.Awaiting {
		explanation = "It joins the mesh in the role " + string(n.Role) + ". " + explanation
	}
	env.Ask(&ui.Dialog{
		Title: "Accept node " + n.Name + "?", Verb: "Accept", Body: ui.Prose(explanation + "\n\nIts key is " + n.ID + "."),
		// A name that was freed can be taken by another machine, which the mesh would refuse too.
		Obstacle: func() string {
			if now, _ := env.Nodes.Get(n.Name); now.ID != n.ID {
				return "the machine with this key no longer holds that name"
			}
			return ""
		},
		Submit: func() (ui.Action, error) {
			return func(ctx context.Context) (string, error) {
				_, err := env.Mesh.AcceptNode(ctx, n.Name, n.ID)
				return "Accepted node " + n.Name, err
			}, nil
		},
	})
}

func askLabels(env *ui.Env, n roster.Node) {
	field := ui.TextField("Change", "", "key=value to set, key- to remove")
	env.Ask(&ui.Dialog{
		Title: "Label node " + n.Name, Verb: "Label", Form: true, Fields: []*ui.Field{field}, Body: ui.Prose(labelsOf(n)),
		Submit: func() (ui.Action, error) {
			change, err := labels.ParseChange(strings.Fields(field.Value()))
			return func(ctx context.Context) (string, error) {
				labelled, err := env.Mesh.LabelNode(ctx, n.Name, n.ID, change)
				return n.Name + " has " + text.Count(len(labelled.Labels), "label"), err
			}, err
		},
	})
}
