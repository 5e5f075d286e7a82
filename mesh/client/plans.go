package client

import (
	"context"

	"opsmesh/fsm/lock"
	"opsmesh/fsm/workflow"
)

// PlanRun shows the run that a launch would start.
func (c *Client) PlanRun(ctx context.Context, launch workflow.Launch) (workflow.Run, error) {
	return call[workflow.Run](ctx, c, post(route("plans"), launch))
}

// Locks lists each lock's holders, and then its waiters in their order.
func (c *Client) Locks(ctx context.Context) ([]lock.Status, error) {
	return call[[]lock.Status](ctx, c, get(route("locks"), nil))
}
