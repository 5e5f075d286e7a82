package fsm

import (
	"opsmesh/fsm/access"
	"opsmesh/fsm/catalog"
	"opsmesh/fsm/event"
	"opsmesh/fsm/job"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/spec"
)

// Publication is events from one sender.
type Publication struct {
	Source string
	Blocks []event.Block
}

// Publish puts events on the bus, and answers with the last one's number.
var Publish = define("event.publish", func(s *State, p Publication) (uint64, error) {
	return s.Ledger.Publish(p.Source, p.Blocks)
})

// Minting asks for a token. Its secret derives from the nonce, so that a retry can be told the same secret
// although none is stored.
type Minting struct {
	Grant access.Grant
	Hash  access.Hash
	Nonce string
}

// Minted is a new token, and the nonce of the request that made it.
type Minted struct {
	Token access.Token
	Nonce string
}

// Ops on tokens.
var (
	CreateToken = define("token.create", func(s *State, m Minting) (Minted, error) {
		token, err := s.Tokens.Create(m.Grant, m.Hash)
		return Minted{Token: token, Nonce: m.Nonce}, err
	})
	RevokeToken = define("token.revoke", func(s *State, name string) (access.Token, error) { return s.Tokens.Revoke(name) })
)

// Labelling changes one node's labels.
type Labelling struct {
	Node   string
	Change roster.Relabel
}

// Ops on nodes.
var (
	RemoveNode = define("node.remove", func(s *State, name string) (roster.Node, error) { return s.Nodes.Remove(name) })
	LabelNode  = define("node.label", func(s *State, l Labelling) (roster.Node, error) { return s.Nodes.Label(l.Node, l.Change) })
)

// Ops on resources.
var (
	ApplyResources = define("resource.apply", func(s *State, documents []spec.Document) ([]catalog.Change, error) {
		return s.Catalog.Apply(documents)
	})
	DeleteResource = define("resource.delete", func(s *State, h spec.Header) (catalog.Change, error) { return s.Catalog.Delete(h) })
)

// Ops on jobs.
var (
	StartJob = define("job.start", func(s *State, request job.Request) (job.Job, error) {
		if err := spec.CheckCall(request.Function, request.Args); err != nil {
			return job.Job{}, err
		}
		started, err := s.Jobs.Start(request, job.Terms{})
		if err == nil {
			s.Ledger.Audit("job/started", started.JID+": "+request.Function+" on "+request.Target)
		}
		return started, err
	})
	KillJob = define("job.kill", func(s *State, jid string) (job.Job, error) {
		killed, err := s.Jobs.Cancel(jid)
		if err == nil {
			s.Ledger.Audit("job/killed", jid)
		}
		return killed, err
	})
)
