package api

import (
	"fmt"

	"opsmesh/fsm/access"
	"opsmesh/mesh/schema"
)

func (s *server) operationRoutes() {
	handle(s, route{"digest", "GET /api/v1/digest", "Hash this server's state, to compare it with another's", access.Administer},
		func(c *call, _ *struct{}) (schema.Digest, error) {
			at, state, err := c.replica.Digest()
			return schema.Digest{Node: c.host.Identity().Name, Index: at.Index, Log: fmt.Sprintf("%08x", at.Sum), State: state}, err
		})
}
