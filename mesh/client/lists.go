package client

import (
	"context"

	"opsmesh/mesh/schema"
)

// WorkFilter selects runs or jobs. An empty field selects all. A time is a duration ago, or in RFC 3339.
type WorkFilter struct{ Since, Until, Node, User string }

func (f WorkFilter) pairs(more ...string) []string {
	return append(more, "since", f.Since, "until", f.Until, "node", f.Node, "user", f.User)
}

// JobFilter selects jobs.
type JobFilter struct {
	WorkFilter
	State string
}

// JobsWhere lists some jobs, newest first.
func (c *Client) JobsWhere(ctx context.Context, filter JobFilter, page Page) ([]schema.Job, error) {
	return call[[]schema.Job](ctx, c, get(route("jobs"), page.query(filter.pairs("state", filter.State)...)))
}
