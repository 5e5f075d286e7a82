package node

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"slices"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/access"
	"opsmesh/fsm/roster"
	"opsmesh/mesh/backup"
	"opsmesh/mesh/client"
	"opsmesh/mesh/link"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/trust"
)

func init() { leaderDuties = append(leaderDuties, (*server).rotateGossipKey) }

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

func (h host) Manifest(withKey bool) backup.Manifest {
	manifest := backup.Manifest{Taken: time.Now().UTC(), CA: h.authority.Certificate.Raw}
	if withKey {
		manifest.RootKey = h.root[:]
	}
	return manifest
}

// rescueToken proves that its bearer can read a server's root key.
func (s *server) rescueToken() string {
	return s.root.Token(trust.PinOf(s.authority.Certificate), "rescue")
}

func (h host) IsRescue(secret string) bool {
	return subtle.ConstantTimeCompare([]byte(secret), []byte(h.rescueToken())) == 1
}

// RescueAdmin has the mesh make a new admin token, on the strength of a running server's data folder, and writes it
// to that folder's admin.yaml. It returns the token's name.
func RescueAdmin(ctx context.Context, dir string, addresses []string) (string, error) {
	s := &server{Node: &Node{config: Config{DataDir: dir, Role: access.Server}}}
	if err := s.readMember(); err != nil {
		return "", err
	}
	if err := s.openAuthority(); err != nil {
		return "", err
	}
	stored, _ := client.LoadConfig(s.path(AdminFile)) // it may be what was lost
	if addresses == nil {
		addresses = slices.Concat(stored.Contexts[adminContext].Addresses, s.identity.Mesh.Servers, []string{"127.0.0.1"})
	}
	mesh, err := client.New(client.Context{Addresses: addresses, Token: s.rescueToken()})
	if err != nil {
		return "", err
	}
	defer mesh.Close()
	token, err := mesh.Rescue(ctx)
	if err != nil {
		return "", fmt.Errorf("%w (the server must be running; --addr says where)", err)
	}
	return token.Name, s.saveAdminFile(token.Secret, mesh.Addresses()...)
}
