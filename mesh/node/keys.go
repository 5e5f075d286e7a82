package node

import (
	"bytes"
	"cmp"
	"context"

	"opsmesh/fsm"
	"opsmesh/fsm/roster"
	"opsmesh/mesh/link"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/trust"
)

func (s *server) rotateGossipKey(term context.Context) {
	for s.replica.Await(term, roster.TopicServers, func() bool { return replica.Read(s.replica, (*fsm.State).Keys).GossipKeyDue }) {
		if _, err := insist(term, s, fsm.SetGossipKey, s.root.Seal(trust.GossipKeyPurpose, trust.RandomKey())); err != nil {
			return
		}
	}
}

// takeKeys keeps a new certificate or gossip key from the leader. Gossip is only hints, and the link tells all nodes
// within moments, so the old key goes at once.
func (n *Node) takeKeys(keys link.Keys) (err error) {
	mesh := n.identity.Mesh
	switch {
	case keys.Certificate != nil:
		mesh.Certificate, err = keys.Certificate, n.credentials.Renew(keys.Certificate)
	case bytes.Equal(keys.Gossip, mesh.GossipKey):
		return nil
	case n.gossip != nil:
		err = n.gossip.UseKey(keys.Gossip)
		fallthrough
	default:
		mesh.GossipKey = keys.Gossip
	}
	return cmp.Or(err, n.saveIdentity())
}
