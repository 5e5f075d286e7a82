package fsm

import (
	"cmp"

	"opsmesh/fsm/access"
)

var opPermissions = map[string]access.Permission{}

// For opens an op to the holders of a permission. Any other op is for admins, and for the mesh itself.
func (op Op[In, Out]) For(permission access.Permission) Op[In, Out] {
	opPermissions[op.name] = permission
	return op
}

// authorize makes the holder of a command's token its principal, if the op is open to them. What they may do with one
// object, such as a gate or a workflow, is decided by the machine that holds it.
func (s *State) authorize(command Command) error {
	if command.Token == "" {
		return nil
	}
	token, err := s.Tokens.Authenticate(command.Token, s.Ledger.Now())
	if err != nil {
		return err
	}
	s.Ledger.Origin.Principal = token.Principal()
	return cmp.Or(opPermissions[command.Op], access.Administer).Check(token.Principal())
}
