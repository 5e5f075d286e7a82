package screen

import (
	"context"

	"opsmesh/fsm/job"
	"opsmesh/fsm/workflow"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

func newStepScreen(env *ui.Env, runID, name string, run *ui.Query[runPicture]) ui.Screen {
	output := ui.NewQuery(env, func(ctx context.Context) (lines []text.Line, err error) {
		logs, err := env.Mesh.Logs(ctx, runID, name)
		for _, log := range logs {
			lines = append(append(lines, nil, text.Accent.Of(log.Node)), text.Plain.Lines(log.Output)...)
		}
		return lines, err
	})
	p := queryPage(env, "step "+name, run, func(sheet *text.Sheet, run runPicture) {
		step := run.Steps[name]
		sheet.Add(text.Join(" · ", stepState(step.State), stepWork(step), stepTook(env, step)))
		sheet.Field("Reason", text.Plain.Lines(step.Reason)...)
		sheet.Field("Artifacts", varLines(step.Artifacts)...)
		sheet.Add(output.Lines(func(lines []text.Line) []text.Line { return lines })...)
	}, nil)
	p.sync = func() {
		run.Sync()
		output.Tags = []string{workflow.Tag(runID), job.Tag(run.Value.Steps[name].JID)}
		output.Sync()
	}
	return p
}
