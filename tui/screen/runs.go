package screen

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"opsmesh/fsm/access"
	"opsmesh/fsm/workflow"
	"opsmesh/tui/live"
	"opsmesh/tui/rows"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

func newRuns(env *ui.Env, workflows ui.Screen) ui.Screen {
	type run = workflow.Summary
	table := func() *rows.Table[run] { return env.Runs }
	return &browser[run]{
		env: env, title: "Runs", table: table,
		list: ui.NewList(env, []ui.Column[run]{
			{Title: "RUN", Cell: func(r run) text.Line { return text.Strong.Of(r.ID) }},
			{Title: "WORKFLOW", Max: 24, Cell: func(r run) text.Line { return text.Join(" ", text.Plain.Of(r.Workflow), lineage(r)) }},
			{Title: "STATE", Cell: func(r run) text.Line { return text.State(r.State) }},
			{Title: "BY", Max: 16, Spare: 2, Cell: func(r run) text.Line { return text.Plain.Of(r.StartedBy) }},
			{Title: "CREATED", Cell: func(r run) text.Line { return text.Muted.Of(env.Clock.Ago(r.Created)) }},
			{Title: "TOOK", Spare: 1, Cell: func(r run) text.Line { return runTook(env, r) }},
			{Title: "REASON", Max: 20, Cell: func(r run) text.Line { return text.Plain.Of(r.Reason) }},
		}, rows.Order[run]{Reversed: true}, rows.Order[run]{Name: "state", Reversed: true, Rank: func(r *run) int64 {
			return rankOf(r.State, workflow.RunCanceled, workflow.RunError, workflow.RunFailed, workflow.RunQueued, workflow.RunRunning, workflow.RunWaiting)
		}}, rows.Order[run]{Name: "time taken", Reversed: true, Rank: func(r *run) int64 {
			if r.Started.IsZero() || r.Finished.IsZero() {
				return 0
			}
			return r.Finished.Sub(r.Started).Milliseconds()
		}}),
		summary: func(width, height int) []text.Line {
			lines := tallied(table)(width, height)
			if env.Runs.Len() >= live.KeptRuns {
				lines = append(lines, text.Muted.Of(" These are the newest. Open an older one with :run ID"))
			}
			return lines
		},
		empty:  loaded(env, "No workflow has run yet.\nPress s to start one, or add one with: opsmesh apply -f FILE"),
		name:   func(r run) string { return r.ID },
		detail: func(r run) ui.Screen { return openRun(env, r.ID) },
		actions: func(r run) []ui.Binding {
			return append([]ui.Binding{ui.Bind("start", func() { env.Open(workflows) }, "s").Needing(access.Operate)}, runActions(env, r)...)
		},
	}
}

// lineage names the runs that one belongs with.
func lineage(r workflow.Summary) (line text.Line) {
	for i, id := range []string{r.Parent, r.ResumedFrom, r.ResumedAs} {
		if id != "" {
			line = text.Join(", ", line, text.Muted.Of([]string{"in ", "resumes ", "resumed as "}[i]+id))
		}
	}
	return line
}

func runTook(env *ui.Env, r workflow.Summary) text.Line {
	if r.State == workflow.RunWaiting {
		return text.Muted.Of(env.Clock.Waited(r.Started))
	}
	return text.Muted.Of(env.Clock.Took(r.Started, r.Finished))
}

func runActions(env *ui.Env, r workflow.Summary) []ui.Binding {
	name, standing := fmt.Sprintf("run %s of %s", r.ID, r.Workflow), fmt.Sprintf("run %s is %s", r.ID, r.State)
	return []ui.Binding{
		ui.Bind("cancel", func() {
			env.Confirm("Cancel "+name+"?", "Cancel it", "Its running steps are stopped, and no further step starts.", func(ctx context.Context) (string, error) {
				_, err := env.Mesh.CancelRun(ctx, r.ID, "")
				return "Canceling " + name, err
			})
		}, "c").Needing(access.Operate).Unless(r.ID == "", nothingSelected).Unless(r.State.Final(), "run "+r.ID+" has ended"),
		ui.Bind("resume", func() { askResume(env, r.ID, name) }, "R").Needing(access.Operate).Unless(r.ID == "", nothingSelected).
			Unless(!r.State.Final() || r.State == workflow.RunSuccess, standing).
			Unless(r.ResumedAs != "", "it was resumed as "+r.ResumedAs).Unless(r.Parent != "", "it is a step of run "+r.Parent),
		ui.Bind("stop", func() {
			env.Confirm("Stop "+name+"?", "Stop", "Its running steps finish, and no further step starts.", func(ctx context.Context) (string, error) {
				_, err := env.Mesh.StopRun(ctx, r.ID)
				return "Stopping " + name, err
			})
		}, "S").Needing(access.Operate).Unless(r.ID == "", nothingSelected).Unless(r.State.Final(), "run "+r.ID+" has ended").Quietly(),
		link(env, "P", "parent run", r.Parent, openRun),
		ui.Bind("delete", func() {
			env.Confirm("Delete "+name+"?", "Delete", "Its output, jobs and gates are removed for good. The audit trail stays.", func(ctx context.Context) (string, error) {
				_, err := env.Mesh.DeleteRun(ctx, r.ID)
				return "Deleted " + name, err
			})
		}, "D").Needing(access.Administer).Unless(r.ID == "", nothingSelected).Unless(!r.State.Final(), standing).Quietly(),
	}
}

func askResume(env *ui.Env, id, name string) {
	const latest = "the latest; gates ask again"
	templates := ui.ChoiceField("Templates", []string{"the run's own", latest}, "")
	meant := map[string]string{"repeat that work too": workflow.NodesAll, "repeat only what failed": workflow.NodesFailed}
	nodes := ui.ChoiceField("If a failure step undid work", append([]string{"ask"}, slices.Sorted(maps.Keys(meant))...), "")
	var resumed workflow.Run
	env.Ask(&ui.Dialog{
		Title: "Resume " + name + "?", Verb: "Resume", Fields: []*ui.Field{templates, nodes},
		Body:  ui.Prose("A new run repeats only what did not succeed."),
		After: func() { env.Open(openRun(env, resumed.ID)) },
		Submit: func() (ui.Action, error) {
			options := workflow.ResumeOptions{Latest: templates.Value() == latest, Nodes: meant[nodes.Value()]}
			return func(ctx context.Context) (_ string, err error) {
				resumed, err = env.Mesh.ResumeRun(ctx, id, options)
				return "Resumed as run " + resumed.ID, err
			}, nil
		},
	})
}
