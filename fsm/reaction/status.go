package reaction

import (
	"cmp"
	"time"
)

// Tally is what one rule has done.
type Tally struct {
	Fired     uint64    `json:"fired"`
	LastFired time.Time `json:"last_fired,omitzero"`
	LastCause uint64    `json:"last_cause,omitempty" doc:"The seq of the event that last fired it."`
	Problems  uint64    `json:"problems" doc:"How often it failed, looped, or was too late or refused."`
	Problem   string    `json:"last_problem,omitempty"`
}

// Status is one rule, with its rulebook's backlog.
type Status struct {
	Rulebook string   `json:"rulebook"`
	Name     string   `json:"name"`
	Enabled  bool     `json:"enabled"`
	Target   string   `json:"target,omitempty"`
	Actions  []string `json:"actions"`
	Tally
	Lag    uint64 `json:"lag" doc:"How many events the rulebook has yet to look at."`
	Active int    `json:"active" doc:"The rule's reactions that are running or waiting for their turn."`
}

// List describes every rule, in the order of its rulebook.
func (m *Machine) List() []Status {
	active := map[string]int{}
	for _, r := range m.live.Unordered() {
		active[r.tallyKey()]++
	}
	place, _ := m.peers.Cursors.Get(Cursor)
	statuses := []Status{}
	for _, book := range m.Books() {
		for _, rule := range book.Rules {
			key := MemoryPrefix(book.Name) + rule.Name
			s := Status{
				Rulebook: book.Name, Name: rule.Name, Enabled: rule.Active(), Target: book.Target, Active: active[key],
				Tally: *cmp.Or(m.tallies.Get(key), &Tally{}), Lag: m.ledger.Head().LastSeq - max(place.Seq, book.Since),
			}
			for _, action := range rule.Steps() {
				s.Actions = append(s.Actions, action.Types()...)
			}
			statuses = append(statuses, s)
		}
	}
	return statuses
}
