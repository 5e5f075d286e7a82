package node

import (
	"bytes"
	"cmp"

	"opsmesh/mesh/link"
)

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
