package consensus

import (
	"context"

	"golang.org/x/sync/semaphore"

	"opsmesh/fsm"
	"opsmesh/mesh/schema"
)

// largeRoom lets through as many large commands at once as make one of the largest. Each is copied several times on
// its way through the log, on every server.
type largeRoom struct{ bytes *semaphore.Weighted }

func newLargeRoom() largeRoom { return largeRoom{semaphore.NewWeighted(schema.MaxBody)} }

// enter never keeps a command waiting that fits in one chunk.
func (r largeRoom) enter(ctx context.Context, command fsm.Command) (leave func(), err error) {
	size := min(int64(len(command.Body)), schema.MaxBody)
	if size <= fsm.ChunkSize {
		return func() {}, nil
	}
	return func() { r.bytes.Release(size) }, r.bytes.Acquire(ctx, size)
}
