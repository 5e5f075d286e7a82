package client

import (
	"context"

	"opsmesh/fsm/reaction"
	"opsmesh/fsm/watch"
	"opsmesh/mesh/schema"
)

// Rules lists every rulebook's rules, with their last firing and lag.
func (c *Client) Rules(ctx context.Context) ([]reaction.Status, error) {
	return call[[]reaction.Status](ctx, c, get(route("rules"), nil))
}

// Beacons lists the enabled beacons, with their nodes and trouble.
func (c *Client) Beacons(ctx context.Context) ([]watch.Status, error) {
	return call[[]watch.Status](ctx, c, get(route("beacons"), nil))
}

// Sources lists the rulebooks' sources that run on nodes.
func (c *Client) Sources(ctx context.Context) ([]watch.Status, error) {
	return call[[]watch.Status](ctx, c, get(route("sources"), nil))
}

// Rehearse shows what rulebooks would have done with stored events, and changes nothing.
func (c *Client) Rehearse(ctx context.Context, rulebooks schema.Rehearse) (schema.Rehearsal, error) {
	return call[schema.Rehearsal](ctx, c, post(route("rules", "dry-run"), rulebooks))
}
