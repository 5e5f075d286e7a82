package client

import (
	"context"

	"opsmesh/mesh/schema"
)

// Digest hashes the state of the server that answers.
func (c *Client) Digest(ctx context.Context) (schema.Digest, error) {
	return call[schema.Digest](ctx, c, get(route("digest"), nil))
}
