package fsm

import "opsmesh/fsm/roster"

// ConfirmNode is an admin's word about the machine that has a given key.
var ConfirmNode = define("node.confirm", func(s *State, c roster.Confirmation) (roster.Node, error) {
	return s.Nodes.Confirm(c)
})
