package schema

import "opsmesh/fsm/ipqueue"

// ValidationStatus counts the addresses.
type ValidationStatus struct {
	Total      int                       `json:"total"`
	States     map[ipqueue.State]int     `json:"states"`
	Results    map[ipqueue.Verdict]int   `json:"results"`
	Queues     []ipqueue.QueueStatus     `json:"queues"`
	Validators []ipqueue.ValidatorStatus `json:"validators"`
}
