package roster

import (
	"fmt"

	"opsmesh/fsm/access"
	"opsmesh/fsm/core"
	"opsmesh/fsm/match"
)

// Proves reports whether the node fits the target by what a join token or an admin has said of it. Its own word
// counts for nothing here. Every decision about proof is made by this function.
func (n *Node) Proves(fits match.Target) bool {
	// A server holds the key to every secret anyway.
	if n.Role == access.Server {
		return true
	}
	return fits(match.Subject{Name: n.Name, Labels: n.Assigned, Proof: &match.Proof{Name: n.NameFixed}})
}

// Unproven is the error of a node that only its own word puts in a target. It says how to mend that.
type Unproven struct{ Node string }

func (u Unproven) Error() string {
	return fmt.Sprintf(`only its own word puts %[1]s in the target: `+
		`confirm its name with "opsmesh node accept %[1]s", `+
		`or the target's labels with "opsmesh node label %[1]s KEY=VALUE"`, u.Node)
}

// Prove returns Unproven unless the node is proven to fit the target.
func (m *Machine) Prove(name string, fits match.Target) error {
	if node := m.nodes.Get(name); node == nil || !node.Proves(fits) {
		return Unproven{Node: name}
	}
	return nil
}

// ProveName is Prove for a node that is selected by its name.
func (m *Machine) ProveName(name string) error { return m.Prove(name, provenName) }

func provenName(s match.Subject) bool { return s.Proof.Name }

// Vouch is Prove, with the error worded for a node that was to be given a secret.
func (m *Machine) Vouch(name string, fits match.Target) error {
	if err := m.Prove(name, fits); err != nil {
		return fmt.Errorf("refused a secret, because %w", err)
	}
	return nil
}

// Confirmation accepts a node, or with a Change labels it.
type Confirmation struct {
	Name string `cbor:"name"`
	// ID, if given, is the key that the admin saw. A name that was freed since may be another machine's by now.
	ID     string   `cbor:"id,omitempty"`
	Change *Relabel `cbor:"change,omitempty"`
}

// Confirm applies a Confirmation.
func (m *Machine) Confirm(c Confirmation) (Node, error) {
	if node := m.nodes.Get(c.Name); node != nil && c.ID != "" && node.ID != c.ID {
		return Node{}, core.Refuse(core.Conflict, "node %q has the key %s, and not %.64s: it is another machine",
			c.Name, node.ID, c.ID)
	}
	if c.Change != nil {
		return m.Label(c.Name, *c.Change)
	}
	return m.Accept(c.Name)
}
