package leader

import (
	"context"

	"opsmesh/fsm"
	"opsmesh/fsm/roster"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/trust"
)

func (l *Leader) rotateGossipKey(term context.Context) {
	due := func() bool { return replica.Read(l.Replica, (*fsm.State).Keys).GossipKeyDue }
	for l.Replica.Await(term, roster.TopicServers, due) {
		key := l.Root.Seal(trust.GossipKeyPurpose, trust.RandomKey())
		if _, err := commit(term, l, fsm.SetGossipKey, key); err != nil {
			return
		}
	}
}
