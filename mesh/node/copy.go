package node

import (
	"context"

	"opsmesh/fsm/task"
)

func (n *Node) awaitCopy(ctx context.Context, jid string, ready func()) (task.Stream, error) {
	return n.member.AwaitCopy(ctx, jid, ready)
}

func (h host) JoinCopy(ctx context.Context, jid, node string) (task.Stream, error) {
	return h.member.JoinCopy(ctx, jid, node)
}
