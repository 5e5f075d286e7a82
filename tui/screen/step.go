package screen

import (
	"context"
	"slices"

	"opsmesh/fsm/job"
	"opsmesh/fsm/workflow"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

// stepOutput is what some of a step's nodes have printed.
type stepOutput struct {
	lines []text.Line
	nodes int
}

// stepScreen is one step, with its output as that is printed.
type stepScreen struct {
	*page
	runID, name string
	run         *ui.Query[runPicture]
	// output is nil until the step has a job.
	output    *ui.Query[stepOutput]
	firstNode int
}

func newStepScreen(env *ui.Env, runID, name string, run *ui.Query[runPicture]) ui.Screen {
	s := &stepScreen{runID: runID, name: name, run: run}
	s.page = queryPage(env, "step "+name, run, s.write, s.actions)
	s.pager = ui.NewPager(env, true)
	s.pager.Follow = !run.Value.Steps[name].State.Settled()
	return s
}

func (s *stepScreen) Sync() {
	s.run.Sync()
	if jid := s.run.Value.Steps[s.name].JID; s.output == nil && jid != "" {
		firstNode := s.firstNode
		s.output = ui.NewQuery(s.env, func(ctx context.Context) (stepOutput, error) { return s.read(ctx, jid, firstNode) }, job.Tag(jid))
	}
	if s.output != nil {
		s.output.Sync()
	}
}

func (s *stepScreen) read(ctx context.Context, jid string, firstNode int) (stepOutput, error) {
	j, err := abridgedJob(ctx, s.env.Mesh, jid)
	if err != nil || firstNode >= len(j.Nodes) {
		return stepOutput{}, err
	}
	nodes := failuresFirst(j)[firstNode:min(len(j.Nodes), firstNode+nodesAtOnce)]
	logs, err := s.env.Mesh.Logs(ctx, s.runID, s.name, nodes...)
	printed, output := map[string]string{}, stepOutput{nodes: len(j.Nodes)}
	for _, log := range logs {
		printed[log.Node] = log.Output
	}
	for _, node := range nodes {
		output.lines = append(output.lines, nodeLines(j, node, lastLines(printed[node], mostLines/len(nodes)))...)
	}
	return output, err
}

func (s *stepScreen) nodes() int {
	if s.output == nil {
		return 0
	}
	return s.output.Value.nodes
}

func (s *stepScreen) Standing() text.Line {
	var following, nodes text.Line
	if s.pager.Follow && s.run.Value.Steps[s.name].State == workflow.StepRunning {
		following = text.Marked("running", "following")
	}
	if s.nodes() > nodesAtOnce {
		nodes = text.Warn.Sprintf("nodes %d-%d of %d", s.firstNode+1, min(s.nodes(), s.firstNode+nodesAtOnce), s.nodes())
	}
	return text.Join(" · ", following, nodes)
}

func (s *stepScreen) write(sheet *text.Sheet, run runPicture) {
	step := run.Steps[s.name]
	sheet.Add(text.Join(" · ", stepState(step.State), stepWork(step), stepTook(s.env, step)))
	sheet.Field("Reason", text.Plain.Lines(step.Reason)...)
	sheet.Field("Only when", text.Plain.Lines(step.When)...)
	sheet.Field("Artifacts", varLines(step.Artifacts)...)
	if s.output != nil {
		sheet.Add(nil)
		sheet.Add(s.output.Lines(func(output stepOutput) []text.Line { return output.lines })...)
	}
}

func (s *stepScreen) actions(run runPicture) []ui.Binding {
	step := run.Steps[s.name]
	turn := func(does, key string, by int) ui.Binding {
		return ui.Bind(does, func() { s.firstNode, s.output = s.firstNode+by, nil }, key).
			Unless(s.firstNode+by < 0 || s.firstNode+by >= s.nodes(), "there are no more")
	}
	return slices.Concat(stepActions(s.env, s.runID, s.name, step), []ui.Binding{
		turn("next nodes", "]", nodesAtOnce), turn("previous nodes", "[", -nodesAtOnce), link(s.env, "J", "job", step.JID, openJob),
	})
}
