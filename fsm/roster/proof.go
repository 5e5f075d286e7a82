package roster

import (
	"fmt"

	"opsmesh/fsm/access"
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
	return fmt.Sprintf(`only its own word puts %[1]s in the target: confirm its name with "opsmesh node accept %[1]s", `+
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
