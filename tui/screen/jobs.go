package screen

import (
	"context"
	"errors"
	"strings"

	"opsmesh/fsm/access"
	"opsmesh/fsm/job"
	"opsmesh/fsm/spec/builtin"
	"opsmesh/mesh/schema"
	"opsmesh/tui/live"
	"opsmesh/tui/rows"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

func newJobs(env *ui.Env) ui.Screen {
	table := func() *rows.Table[live.Job] { return env.Jobs }
	return &browser[live.Job]{
		env: env, title: "Jobs", table: table, summary: tallied(table),
		list: ui.NewList(env, []ui.Column[live.Job]{
			{Title: "JOB", Spare: 3, Cell: func(j live.Job) text.Line { return text.Muted.Of(j.JID) }},
			{Title: "STATE", Cell: func(j live.Job) text.Line { return text.State(j.State) }},
			{Title: "FOR", Max: 18, Cell: jobOrigin},
			{Title: "TARGET", Max: 14, Cell: func(j live.Job) text.Line { return text.Plain.Of(j.Target) }},
			{Title: "NODES", Spare: 1, Cell: func(j live.Job) text.Line {
				return text.Muted.Sprintf("%d/%d", j.Nodes-len(env.Awaited[j.JID]), j.Nodes)
			}},
			{Title: "STARTED", Spare: 2, Cell: func(j live.Job) text.Line { return text.Muted.Of(env.Clock.Ago(j.Created)) }},
			{Title: "CALL", Max: 22, Cell: jobCall},
		}, rows.Order[live.Job]{Reversed: true}),
		empty:  loaded(env, "No job has run yet.\nPress x to run a command on some nodes."),
		name:   func(j live.Job) string { return j.JID },
		detail: func(j live.Job) ui.Screen { return openJob(env, j.JID) },
		actions: func(j live.Job) []ui.Binding {
			command := ui.Bind("run a command", func() { askCommand(env, "") }, "x").Needing(access.Administer)
			return append([]ui.Binding{command}, jobActions(env, j.JID, j.State, j.Run)...)
		},
	}
}

func jobOrigin(j live.Job) text.Line {
	if j.Run != "" {
		return text.Plain.Of(j.Run + " " + j.Step)
	}
	return text.Plain.Of(j.User)
}

func jobCall(j live.Job) text.Line {
	return text.Join(" ", text.Plain.Of(j.Function), text.Muted.Of(j.Arguments))
}

func jobActions(env *ui.Env, jid string, state job.State, run string) []ui.Binding {
	return []ui.Binding{
		ui.Bind("kill", func() {
			env.Confirm("Kill job "+jid+"?", "Kill", "It is stopped on every node that has not returned.", func(ctx context.Context) (string, error) {
				_, err := env.Mesh.KillJob(ctx, jid)
				return "Killing job " + jid, err
			})
		}, "c").Needing(access.Administer).Unless(state != job.Running, "no running job is selected"),
		link(env, "R", "run", run, openRun),
	}
}

func askCommand(env *ui.Env, target string) {
	script, nodes := ui.TextField("Command", "", "a shell command"), ui.TextField("Target", target, "web-* or G@role:web")
	var started schema.Job
	env.Ask(&ui.Dialog{
		Title: "Run a command", Verb: "Run", Form: true, Fields: []*ui.Field{script, nodes},
		After: func() { env.Open(openJob(env, started.JID)) },
		Submit: func() (ui.Action, error) {
			request := job.Request{Target: nodes.Value(), Function: builtin.Shell, Args: []string{script.Value()}}
			if strings.TrimSpace(script.Value()) == "" {
				return nil, errors.New("give a command")
			}
			return func(ctx context.Context) (_ string, err error) {
				started, err = env.Mesh.StartJob(ctx, request)
				return "Started job " + started.JID, err
			}, nil
		},
	})
}

// jobReport is a job with its returns made ready for drawing.
type jobReport struct {
	job.Job
	returned int
	returns  []text.Line
}

func openJob(env *ui.Env, jid string) ui.Screen {
	query := ui.NewQuery(env, func(ctx context.Context) (jobReport, error) {
		j, returns, err := readReturns(ctx, env.Mesh, jid)
		return jobReport{j.Job, len(j.Results), returns}, err
	}, job.Tag(jid))
	return queryPage(env, "job "+jid, query, func(sheet *text.Sheet, j jobReport) {
		sheet.Field("State", text.Join(" · ", text.State(j.State), text.Muted.Of(env.Clock.Took(j.Created, j.Finished)),
			text.Plain.Sprintf("%d of %s returned, %d failed", j.returned, text.Count(len(j.Nodes), "node"), j.Failures)))
		sheet.Field("Started", text.Plain.Of("by "+j.User+", "+env.Clock.Stamp(j.Created)))
		if j.Run != "" {
			sheet.Field("Run", text.Plain.Of(j.Run+", step "+j.Step))
		}
		sheet.Field("Target", text.Plain.Of(j.Target))
		sheet.Field("Function", text.Plain.Of(j.Function))
		sheet.Field("Arguments", text.Plain.Lines(text.Head(strings.Join(j.Args, "\n"), 8<<10))...)
		sheet.Heading("Returns")
		sheet.Add(j.returns...)
	}, func(j jobReport) []ui.Binding { return jobActions(env, jid, j.State, j.Run) })
}
