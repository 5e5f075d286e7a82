package screen

import (
	"context"
	"slices"
	"strings"

	"opsmesh/fsm/access"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/workflow"
	"opsmesh/tui/graph"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

// part is a stage, or one of its groups.
type part struct {
	spec.Place
	nodes []workflow.StepState
	// holds are its gates and its wait.
	holds []string
}

// partsOf lists each stage, followed by its groups.
func partsOf(run workflow.Run) (parts []*part) {
	byPath := map[string]*part{}
	find := func(place spec.Place) *part {
		if byPath[place.Path()] == nil {
			parts = append(parts, &part{Place: place})
			byPath[place.Path()] = parts[len(parts)-1]
		}
		return byPath[place.Path()]
	}
	for _, name := range run.Order {
		step := run.Steps[name]
		stage, own := find(spec.Place{Stage: step.Place.Stage}), find(step.Place)
		if step.Place.Node != "" {
			stage.nodes, own.nodes = append(stage.nodes, step.State), append(own.nodes, step.State)
		} else if step.Type != spec.StepJoin {
			own.holds = append(own.holds, name)
		}
	}
	return parts
}

// nodeSigns has a sign for each node, or with many, for each slice of them: that of its most notable state.
func nodeSigns(states []workflow.StepState, most int) (signs text.Line) {
	for slice := range slices.Chunk(states, max(1, (len(states)+most-1)/most)) {
		notable := slices.MaxFunc(slice, func(a, b workflow.StepState) int {
			order := []workflow.StepState{workflow.StepSuccess, workflow.StepPending, workflow.StepRunning, workflow.StepFailed}
			return int(rankOf(a, order...) - rankOf(b, order...))
		})
		signs = append(signs, text.Sign(graph.Look(notable))...)
	}
	return signs
}

func (p *part) row(run workflow.Run, selected bool, width int) []text.Line {
	count := func(state workflow.StepState) (n int) {
		for _, s := range p.nodes {
			if s == state {
				n++
			}
		}
		return n
	}
	name, signs := text.Strong.Of(p.Stage), text.Line(nil)
	if p.Group != "" {
		name, signs = text.Plain.Of("  "+p.Group), nodeSigns(p.nodes, max(4, width/3))
	}
	if selected {
		name = text.Accent.Of(name.String())
	}
	if failed := count(workflow.StepFailed); failed > 0 {
		signs = text.Join("  ", signs, text.Bad.Of(number(failed)+" failed"))
	}
	for _, hold := range p.holds {
		signs = text.Join("  ", signs, text.Marked(graph.Look(run.Steps[hold].State), strings.TrimPrefix(hold, p.Path()+":")))
	}
	return []text.Line{name, text.Muted.Sprintf("%d/%d", count(workflow.StepSuccess), len(p.nodes)), signs}
}

// board draws a rollout by stage and group, around the part that has the selected step.
func board(run runPicture, selected spec.Place, width, height int) []text.Line {
	cursor := max(0, slices.IndexFunc(run.parts, func(p *part) bool { return p.Path() == selected.Path() }))
	top := ui.Scroll(cursor-height/2, cursor, height, len(run.parts))
	var grid [][]text.Line
	for i := top; i < min(len(run.parts), top+height); i++ {
		grid = append(grid, run.parts[i].row(run.Run, i == cursor, width))
	}
	sheet := text.Sheet{Width: width}
	sheet.Grid(grid)
	return sheet.Lines
}

func skipBinding(env *ui.Env, run workflow.Summary, step stepRow) ui.Binding {
	name := step.name
	if step.Type == spec.StepApproval {
		name = step.Place.Path()
	}
	return ui.Bind("skip", func() {
		env.Confirm("Skip "+name+" of run "+run.ID+"?", "Skip", "The rollout goes on past whatever of it has not yet run, gates included.",
			func(ctx context.Context) (string, error) {
				_, err := env.Mesh.SkipPart(ctx, run.ID, name)
				return "Skipped " + name, err
			})
	}, "s").Needing(access.Administer).Unless(name == "", nothingSelected).Unless(run.State.Final(), "run "+run.ID+" has ended")
}
