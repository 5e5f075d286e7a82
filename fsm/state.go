// Package fsm is the replicated state machine: it wires the machines together and applies commands to them.
// Nothing in or below it does I/O, reads a clock, draws a random number or starts a goroutine.
package fsm

import (
	"opsmesh/fsm/access"
	"opsmesh/fsm/catalog"
	"opsmesh/fsm/core"
	"opsmesh/fsm/cursor"
	"opsmesh/fsm/gate"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/job"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/task"
	"opsmesh/fsm/workflow"
)

// State is all live records.
type State struct {
	Ledger    *core.Ledger
	Tokens    *access.Machine
	Nodes     *roster.Machine
	Catalog   *catalog.Machine
	Tasks     *task.Machine
	Jobs      *job.Machine
	Gates     *gate.Machine
	Runs      *workflow.Machine
	Addresses *ipqueue.Machine
	Cursors   *cursor.Machine

	founding *core.Table[Secrets]
	chunks   *core.Table[[]byte]
}

// New returns an empty state.
func New() *State {
	ledger := core.NewLedger()
	s := &State{
		Ledger: ledger, Tokens: access.New(ledger), Nodes: roster.New(ledger), Catalog: catalog.New(ledger),
		Gates: gate.New(ledger), Cursors: cursor.New(ledger),
		founding: core.NewTable[Secrets](ledger, "founding"),
		chunks:   core.NewTable[[]byte](ledger, "chunks"),
	}
	s.Tasks = task.New(ledger, s.Nodes)
	s.Jobs = job.New(ledger, s.Nodes, s.Tasks)
	s.Runs = workflow.New(ledger, s.Catalog, s.Jobs, s.Gates)
	s.Addresses = ipqueue.New(ledger, s.Catalog, s.Nodes, s.Tasks)
	return s
}

// Load returns the state that a store holds.
func Load(source core.Source) (*State, error) {
	s := New()
	return s, s.Ledger.Load(source)
}

// Secrets are the mesh's own keys, sealed under the root key.
type Secrets struct {
	CAKey     []byte
	GossipKey []byte
}

const secretsKey = "secrets"

// Founded reports whether the mesh has had its first command.
func (s *State) Founded() bool { return s.founding.Get(secretsKey) != nil }
