package node

import (
	"bytes"

	"opsmesh/mesh/link"
)

// takeKeys keeps a new certificate or gossip key from the leader. Gossip is only hints, and the link tells all nodes
// within moments, so the old key goes at once.
func (n *Node) takeKeys(keys link.Keys) error {
	mesh := n.identity.Mesh
	if keys.Certificate != nil {
		if err := n.credentials.Renew(keys.Certificate); err != nil {
			return err
		}
		mesh.Certificate = keys.Certificate
		return n.saveIdentity()
	}
	if bytes.Equal(keys.Gossip, mesh.GossipKey) {
		return nil
	}
	if n.gossip != nil {
		if err := n.gossip.UseKey(keys.Gossip); err != nil {
			return err
		}
	}
	mesh.GossipKey = keys.Gossip
	return n.saveIdentity()
}
