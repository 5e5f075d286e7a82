package client

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"opsmesh/fsm/event"
	"opsmesh/fsm/job"
	"opsmesh/fsm/workflow"
	"opsmesh/mesh/port"
	"opsmesh/mesh/schema"
)

// persist repeats a step of a wait until the mesh answers: work that has begun outlasts an outage, and so must
// whoever waits for it.
func persist[T any](ctx context.Context, try func() (T, error)) (T, error) {
	for {
		out, err := try()
		if err == nil || Refused(err) || !port.Pause(ctx, 200*time.Millisecond) {
			return out, err
		}
	}
}

// follow visits the events after seq that match the tag, until visit returns ErrStop.
func (c *Client) follow(ctx context.Context, tag string, seq uint64, visit func(event.Event) error) error {
	_, err := persist(ctx, func() (struct{}, error) {
		return struct{}{}, c.TailEvents(ctx, Tail{Tag: tag, From: seq + 1}, func(e event.Event) error {
			seq = e.Seq
			return visit(e)
		})
	})
	return err
}

// WaitRun returns a run once it is over. It shows progress each event of the run on the way.
func (c *Client) WaitRun(ctx context.Context, id string, progress func(event.Event)) (workflow.Run, error) {
	run, seq, err := positioned[workflow.Run](ctx, c, get(route("runs", id), nil))
	if err != nil || run.State.Final() {
		return run, err
	}
	return c.awaitRun(ctx, id, seq, progress)
}

// RunToEnd starts a workflow and waits for it. started is called in between.
func (c *Client) RunToEnd(ctx context.Context, launch workflow.Launch, started func(workflow.Run), progress func(event.Event)) (workflow.Run, error) {
	run, seq, err := positioned[workflow.Run](ctx, c, post(route("runs"), launch))
	if err != nil {
		return run, err
	}
	started(run)
	return c.awaitRun(ctx, run.ID, seq, progress)
}

func (c *Client) awaitRun(ctx context.Context, id string, seq uint64, progress func(event.Event)) (workflow.Run, error) {
	err := c.follow(ctx, workflow.Tag(id)+"*", seq, func(e event.Event) error {
		if progress(e); e.Tag == workflow.Tag(id)+"finished" {
			return ErrStop
		}
		return nil
	})
	if err != nil {
		return workflow.Run{}, err
	}
	return persist(ctx, func() (workflow.Run, error) {
		run, err := c.Run(ctx, id)
		if err == nil && !run.State.Final() {
			err = fmt.Errorf("a server that is behind still has run %s as %s", id, run.State)
		}
		return run, err
	})
}

// Exec runs a job to its end. It shows each node's result as that arrives.
func (c *Client) Exec(ctx context.Context, work job.Request, arrived func(job.Return)) (schema.Job, error) {
	started, seq, err := positioned[schema.Job](ctx, c, post(route("jobs"), work))
	if err != nil {
		return started, err
	}
	tag := job.Tag(started.JID)
	err = c.follow(ctx, tag+"*", seq, func(e event.Event) error {
		var result job.Return
		if json.Unmarshal(e.Data, &result) == nil && result.Node != "" {
			arrived(result)
		}
		if e.Tag == tag+"finished" {
			return ErrStop
		}
		return nil
	})
	if err != nil {
		return started, err
	}
	return persist(ctx, func() (schema.Job, error) {
		ended, err := c.Job(ctx, started.JID)
		if err == nil && ended.State == job.Running {
			err = fmt.Errorf("a server that is behind still has job %s as running", ended.JID)
		}
		return ended, err
	})
}
