package screen

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"opsmesh/fsm/access"
	"opsmesh/fsm/core"
	"opsmesh/fsm/gate"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/workflow"
	"opsmesh/tui/graph"
	"opsmesh/tui/rows"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

// stepRow is a step with what the rest of the graph says of it.
type stepRow struct {
	workflow.Step
	name  string
	place int
	after text.Line
}

var stepKind = rows.Kind[stepRow]{
	Key:     func(s stepRow) string { return s.name },
	Words:   func(s stepRow) []string { return []string{s.name, string(s.Type), s.Target, s.Reason} },
	Class:   func(s stepRow) string { return string(s.State) },
	Classes: []string{"running", "waiting", "success", "failed", "canceled", "skipped", "pending"},
}

// runPicture is a run, made ready for drawing.
type runPicture struct {
	workflow.Run
	steps *rows.Table[stepRow]
	// A workflow has drawings, and a rollout has parts.
	compact, boxed *graph.Drawing
	parts          []*part
}

func stepRows(run workflow.Run) *rows.Table[stepRow] {
	const mostParents = 8
	parents, steps := map[string][]text.Line{}, make([]stepRow, len(run.Order))
	for i, name := range run.Order {
		step := run.Steps[name]
		for kind, children := range [][]string{step.OnSuccess, step.OnFailure, step.Always} {
			edge := text.Cat(text.Muted.Of(name), [...]text.Line{nil, text.Bad.Of(" fails"), text.Busy.Of(" ends")}[kind])
			for _, child := range children {
				parents[child] = append(parents[child], edge)
			}
		}
		conjunction, edges := " or ", parents[name]
		if step.Converge == spec.ConvergeAll {
			conjunction = " and "
		}
		if len(edges) > mostParents {
			edges = append(edges[:1:1], text.Muted.Of(text.Count(len(edges)-1, "other")))
		}
		if run.Kind == spec.KindRollout { // whose stages and groups say it better
			edges = nil
		}
		steps[i] = stepRow{Step: step, name: name, place: i, after: text.Join(conjunction, edges...)}
	}
	return rows.New(stepKind, steps)
}

type runScreen struct {
	browser[stepRow]
	id        string
	query     *ui.Query[runPicture]
	camera    graph.Camera
	hideGraph bool
}

func openRun(env *ui.Env, id string) ui.Screen {
	var picture runPicture // kept between reads, since the shape of a run seldom changes
	s := &runScreen{id: id, query: ui.NewQuery(env, func(ctx context.Context) (runPicture, error) {
		run, err := env.Mesh.Run(ctx, id)
		if err != nil {
			return runPicture{}, err
		}
		if run.Kind == spec.KindRollout {
			run.Order = run.ByStage()
			picture.parts = partsOf(run)
		} else if !slices.Equal(run.Order, picture.Order) {
			picture.compact, picture.boxed = graph.Draw(run)
		}
		picture.Run, picture.steps = run, stepRows(run)
		return picture, nil
	}, workflow.Tag(id), ipqueue.QueueTags)}
	none := rows.New(stepKind, nil)
	s.browser = browser[stepRow]{
		env: env, title: "run " + id, summary: s.summary, actions: s.actions, detail: s.openStep, empty: s.query.Excuse,
		name:    func(step stepRow) string { return step.name },
		variant: func(step stepRow) string { return step.Gate + step.Child + step.JID },
		table: func() *rows.Table[stepRow] {
			if s.query.Sync(); !s.query.Loaded {
				return none
			}
			return s.query.Value.steps
		},
		list: ui.NewList(env, []ui.Column[stepRow]{
			{Title: "STEP", Max: 32, Cell: func(s stepRow) text.Line { return text.Strong.Of(s.name) }},
			{Title: "STATE", Cell: func(s stepRow) text.Line { return stepState(s.State) }},
			{Title: "TOOK", Cell: func(s stepRow) text.Line { return stepTook(env, s.Step) }},
			{Title: "AFTER", Max: 30, Spare: 1, Cell: func(s stepRow) text.Line { return s.after }},
			{Title: "DETAIL", Max: 20, Cell: func(s stepRow) text.Line {
				if s.Reason != "" {
					return text.Plain.Of(s.Reason)
				}
				return stepWork(s.Step)
			}},
		}, rows.Order[stepRow]{Rank: func(s *stepRow) int64 { return int64(s.place) }}),
	}
	s.list.Urgent = func(s stepRow) bool {
		return s.State == workflow.StepFailed || s.State == workflow.StepRunning || s.State == workflow.StepWaiting
	}
	return s
}

func stepState(state workflow.StepState) text.Line {
	return text.Marked(graph.Look(state), string(state))
}

func stepTally(steps *rows.Table[stepRow]) text.Line {
	line := tally(steps, "running", "waiting", "success", "failed", "canceled", "skipped")
	if count := steps.Count("pending"); count > 0 {
		line = text.Join("  ", line, text.Marked(graph.Look(workflow.StepPending), number(count)+" pending"))
	}
	return line
}

func stepWork(step workflow.Step) text.Line {
	switch {
	case step.Gate != "":
		return text.Muted.Of("gate " + step.Gate)
	case step.Child != "":
		return text.Muted.Of("run " + step.Child)
	case step.Kept:
		return text.Muted.Of("kept from the run before")
	case step.Type == spec.StepJoin:
		return text.Muted.Of("end of " + step.Place.Path())
	case step.Target != "":
		return text.Muted.Sprintf("%s on %s", step.Type, step.Target)
	}
	return text.Muted.Of(string(step.Type))
}

func stepTook(env *ui.Env, step workflow.Step) text.Line {
	if step.State == workflow.StepWaiting {
		return text.Muted.Of(env.Clock.Waited(step.Started))
	}
	return text.Muted.Of(env.Clock.Took(step.Started, step.Finished))
}

func (s *runScreen) summary(width, height int) []text.Line {
	if !s.query.Loaded {
		return nil
	}
	run := s.query.Value
	about := text.Join(" · ", text.Strong.Of(run.Workflow), lineage(run.Summary), text.State(run.State),
		text.Muted.Of("by "+run.StartedBy+", "+s.env.Clock.Ago(run.Created)), runTook(s.env, run.Summary))
	lines := []text.Line{about, stepTally(run.steps)}
	if about.Width()+lines[1].Width()+5 <= width {
		lines = []text.Line{text.Spread(about, lines[1], width-2)}
	}
	if run.Reason != "" {
		lines = append(lines, text.ToneOf(run.State).Of(run.Reason).Clip(width-2))
	}
	switch drawing, room := run.compact, (height-len(lines))/2-2; {
	case s.hideGraph || room <= 0:
	case run.parts != nil:
		lines = slices.Concat(lines, []text.Line{nil}, board(run, run.Steps[s.list.Key()].Place, width-2, room))
	case drawing != nil:
		if run.boxed.Width <= width-2 && run.boxed.Height <= room {
			drawing = run.boxed
		}
		lines = slices.Concat(lines, []text.Line{nil}, drawing.View(run.Run, s.list.Key(), &s.camera, width-2, room))
	}
	return append(text.Indent(lines, 1), nil)
}

func (s *runScreen) openStep(step stepRow) ui.Screen {
	if step.Gate != "" {
		return openGate(s.env, step.Gate)
	}
	if step.Child != "" {
		return openRun(s.env, step.Child)
	}
	return newStepScreen(s.env, s.id, step.name, s.query)
}

func (s *runScreen) actions(step stepRow) []ui.Binding {
	env, run := s.env, s.query.Value
	own := stepActions(env, s.id, step.name, step.Step)
	if run.Kind == spec.KindRollout {
		own = append(own, skipBinding(env, run.Summary, step))
	}
	return slices.Concat(own, runActions(env, run.Summary), []ui.Binding{
		ui.Bind("next failed or active step", s.list.SeekUrgent, "n").Quietly(),
		ui.Bind("variables and artifacts", func() { env.Open(s.values()) }, "v").Quietly(),
		ui.Bind("hide or show the graph", func() { s.hideGraph = !s.hideGraph }, "z").Quietly(),
	})
}

func (s *runScreen) values() ui.Screen {
	return queryPage(s.env, "values of "+s.id, s.query, func(sheet *text.Sheet, run runPicture) {
		sheet.Field("Inventory", text.Plain.Of(run.Inventory))
		for _, project := range slices.Sorted(maps.Keys(run.Revisions)) {
			sheet.Field("Project", text.Plain.Of(project+" at "+run.Revisions[project]))
		}
		sheet.Field("Changed", text.Plain.Lines(strings.Join(run.Changes, "\n"))...)
		sheet.Heading("Variables")
		sheet.Add(text.JSON(core.JSON(run.Vars))...)
		sheet.Heading("Artifacts")
		sheet.Add(text.JSON(core.JSON(run.Artifacts))...)
	}, nil)
}

func stepActions(env *ui.Env, run, name string, step workflow.Step) []ui.Binding {
	if g, known := env.Gates.Get(core.IDKey(step.Gate)); known && g.State == gate.Pending {
		return gateActions(env, g, nil)[:2]
	}
	what := fmt.Sprintf("step %s of run %s", name, run)
	cancel := ui.Bind("cancel the step", func() {
		env.Confirm("Cancel "+what+"?", "Cancel it", "The step is stopped, and its failure edges are taken.", func(ctx context.Context) (string, error) {
			_, err := env.Mesh.CancelRun(ctx, run, name)
			return "Canceling " + what, err
		})
	}, "x").Needing(access.Operate).Unless(step.State != workflow.StepRunning, "it is not running")
	return []ui.Binding{cancel}
}
