package fsm

import "time"

// JumpClock moves the mesh's time ahead to the leader's clock, although that much time has not passed, or not while
// the leader was running. The window of ids and keys does not age by it.
var JumpClock = define("mesh.jump-clock", func(s *State, to time.Time) (None, error) {
	s.Ledger.Window.Skip(to.Sub(s.Ledger.Now()))
	s.Ledger.Advance(to)
	return None{}, nil
})
