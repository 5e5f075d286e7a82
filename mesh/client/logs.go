package client

import (
	"context"
	"encoding/json"
	"strings"

	"opsmesh/fsm/event"
	"opsmesh/fsm/job"
	"opsmesh/fsm/workflow"
	"opsmesh/mesh/schema"
)

// FollowLogs shows what a run, or one step of it, has printed, and then each new piece until that has ended.
func (c *Client) FollowLogs(ctx context.Context, id, step string, show func(schema.Log)) error {
	run, seq, err := positioned[workflow.Run](ctx, c, get(route("runs", id), nil))
	if err != nil {
		return err
	}
	shown := map[[2]string]int{}
	showNew := func(step string, nodes ...string) error {
		logs, err := persist(ctx, func() ([]schema.Log, error) { return c.Logs(ctx, id, step, nodes...) })
		for _, log := range logs {
			if key := [2]string{log.Step, log.Node}; len(log.Output) > shown[key] {
				log.Output, shown[key] = log.Output[shown[key]:], len(log.Output)
				show(log)
			}
		}
		return err
	}
	if err := showNew(step); err != nil || run.State.Final() || (step != "" && run.Steps[step].State.Settled()) {
		return err
	}
	wanted := func(name string) bool { return step == "" || name == step || strings.HasPrefix(name, step+"/") }
	return c.follow(ctx, "mesh/[jr]*", seq, func(e event.Event) error {
		var printed job.Printed
		var change workflow.StepChange
		switch {
		case e.Tag == workflow.Tag(id)+"finished":
			return ErrStop
		case strings.HasPrefix(e.Tag, "mesh/job/") && json.Unmarshal(e.Data, &printed) == nil && printed.Run == id && printed.Node != "" && wanted(printed.Step):
			return showNew(printed.Step, printed.Node)
		case strings.HasPrefix(e.Tag, workflow.Tag(id)) && json.Unmarshal(e.Data, &change) == nil && change.Step != "" && change.State.Settled() && wanted(change.Step):
			if err := showNew(change.Step); err != nil || change.Step != step {
				return err
			}
			return ErrStop
		}
		return nil
	})
}
