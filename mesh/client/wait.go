package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"opsmesh/fsm/event"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/job"
	"opsmesh/fsm/spec"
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

// Progress is told how a validation goes. Each field is required.
type Progress struct {
	// Finished is called for each address, with how many there are in all.
	Finished func(address ipqueue.Summary, total int)
	// Queue is called when a queue is found paused, or pauses or resumes.
	Queue func(ipqueue.QueueStatus)
}

// Validate queues addresses, and returns them in numeric order once all have finished.
func (c *Client) Validate(ctx context.Context, addition ipqueue.Addition, progress Progress) ([]ipqueue.Address, error) {
	addresses, err := spec.ExpandAddresses(addition.Addresses)
	if err != nil {
		return nil, err
	}
	finished := make(map[string]bool, len(addresses))
	for _, address := range addresses {
		finished[address.String()] = false
	}
	receipt, seq, err := positioned[ipqueue.Receipt](ctx, c, post(route("admin", "ips"), addition))
	if err != nil {
		return nil, err
	}
	if receipt.Queue.Paused {
		progress.Queue(receipt.Queue)
	}
	left := len(addresses)
	err = c.follow(ctx, "mesh/[iv]*", seq, func(e event.Event) error {
		var queue ipqueue.QueueStatus
		if strings.HasPrefix(e.Tag, ipqueue.QueueTag(receipt.Queue.Validation)) && json.Unmarshal(e.Data, &queue) == nil {
			progress.Queue(queue)
		}
		var a ipqueue.Summary
		if !ipqueue.State(e.Tag[strings.LastIndex(e.Tag, "/")+1:]).Final() || json.Unmarshal(e.Data, &a) != nil {
			return nil
		}
		if done, ours := finished[a.Address]; ours && !done {
			finished[a.Address], left = true, left-1
			progress.Finished(a, len(addresses))
		}
		if left == 0 {
			return ErrStop
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.addressesAmong(ctx, addresses)
}

// addressesAmong asks for the span of the addresses, since a list of them all may not fit in a URL.
func (c *Client) addressesAmong(ctx context.Context, wanted []netip.Addr) ([]ipqueue.Address, error) {
	slices.SortFunc(wanted, netip.Addr.Compare)
	var filter ipqueue.Filter
	if first, last := wanted[0], wanted[len(wanted)-1]; first.Is4() == last.Is4() {
		filter.Addresses = []string{first.String() + "-" + last.String()}
	}
	addresses, err := persist(ctx, func() ([]ipqueue.Address, error) { return c.ListAddresses(ctx, filter, Page{}) })
	return slices.DeleteFunc(addresses, func(a ipqueue.Address) bool {
		ip, _ := netip.ParseAddr(a.Address) // stored addresses are valid
		_, found := slices.BinarySearchFunc(wanted, ip, netip.Addr.Compare)
		return !found
	}), err
}
