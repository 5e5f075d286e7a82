package client

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"opsmesh/fsm/event"
	"opsmesh/fsm/job"
	"opsmesh/fsm/workflow"
	"opsmesh/mesh/schema"
)

// WaitRun returns a run once it is over. progress, if given, is shown each event of the run on the way.
func (c *Client) WaitRun(ctx context.Context, id string, progress func(event.Event)) (workflow.Run, error) {
	return c.toEnd(ctx, get(route("runs", id), nil), func(workflow.Run) {}, progress)
}

// RunToEnd starts a workflow and waits for it. started is called in between.
func (c *Client) RunToEnd(ctx context.Context, launch workflow.Launch, started func(workflow.Run), progress func(event.Event)) (workflow.Run, error) {
	return c.toEnd(ctx, post(route("runs"), launch), started, progress)
}

// ResumeToEnd is RunToEnd for a resume.
func (c *Client) ResumeToEnd(ctx context.Context, id string, options workflow.ResumeOptions, started func(workflow.Run), progress func(event.Event)) (workflow.Run, error) {
	return c.toEnd(ctx, post(route("runs", id, "resume"), options), started, progress)
}

func (c *Client) toEnd(ctx context.Context, r request, started func(workflow.Run), progress func(event.Event)) (workflow.Run, error) {
	run, seq, err := positioned[workflow.Run](ctx, c, r)
	if err != nil {
		return run, err
	}
	if started(run); run.State.Final() {
		return run, nil
	}
	if err := c.followToEnd(ctx, workflow.Tag(run.ID), seq, progress); err != nil {
		return run, err
	}
	return persist(ctx, func() (workflow.Run, error) {
		ended, err := c.Run(ctx, run.ID)
		if err == nil && !ended.State.Final() {
			err = fmt.Errorf("a server that is behind still has run %s as %s", run.ID, ended.State)
		}
		return ended, err
	})
}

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
