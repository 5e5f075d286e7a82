// Package ipqueue takes addresses through validation: claim, self-check, checks, verdict and release.
package ipqueue

import (
	"cmp"
	"net/netip"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/task"
)

const (
	// Finished holds each address's latest finished validation, under Key.
	Finished core.History[Address] = "addresses"
	// Attempts holds every attempt that has ended, under Key and a rising number. One whose state is queued was
	// tried again.
	Attempts core.History[Address] = "address-attempts"
)

// Key sorts addresses numerically. Text that is no address has a key that nothing is stored under.
func Key(address string) string {
	ip, _ := netip.ParseAddr(address)
	return keyOf(ip)
}

func keyOf(ip netip.Addr) string {
	bytes := ip.As16()
	return string(bytes[:])
}

// State is how far an address has come.
type State string

// The states.
const (
	Queued      State = "queued"
	Associating State = "associating"
	SelfCheck   State = "self_check"
	Checking    State = "checking"
	Releasing   State = "releasing"
	Done        State = "done"
	Blocked     State = "blocked"
	Canceled    State = "canceled"
)

// States lists every state.
var States = []State{Queued, Associating, SelfCheck, Checking, Releasing, Done, Blocked, Canceled}

// Final reports whether nothing more will happen to the address.
func (s State) Final() bool { return s == Done || s == Blocked || s == Canceled }

// Verdict is the overall result of an address that is done.
type Verdict string

// The verdicts.
const (
	Pass    Verdict = "pass"
	Partial Verdict = "partial"
	Fail    Verdict = "fail"
)

// Verdicts lists every verdict.
var Verdicts = []Verdict{Pass, Partial, Fail}

// Summary is an address without its checks. It is also the data of an address's events.
type Summary struct {
	Address    string    `json:"address"`
	Validation string    `json:"validation"`
	State      State     `json:"state"`
	Result     Verdict   `json:"overall_result" doc:"pass, partial or fail when the state is done, else empty."`
	Reason     string    `json:"reason"`
	Attempt    int       `json:"attempt"`
	Validator  string    `json:"validator,omitempty"`
	Queued     time.Time `json:"queued"`
	Finished   time.Time `json:"finished,omitzero"`
}

// Outcome is the verdict of an address that has one, and else its state.
func (s Summary) Outcome() string { return cmp.Or(string(s.Result), string(s.State)) }

// Address is one address and what its current or last attempt found.
type Address struct {
	Summary
	SelfCheck *task.SelfCheck `json:"self_check,omitempty"`
	Checks    []task.Check    `json:"checks,omitzero"`
	Sources   []Source        `json:"sources,omitempty"`
	Trail     []Note          `json:"events,omitempty" doc:"What happened in this attempt, in order."`
}

// Source says how many of its checks the validator or a site has reported.
type Source struct {
	Name     string `json:"source"`
	Node     string `json:"node"`
	Reported int    `json:"reported"`
	Expected int    `json:"expected"`
	Complete bool   `json:"complete"`
}

// Note is one step of an attempt.
type Note struct {
	Time     time.Time `json:"time"`
	Event    string    `json:"event" doc:"A state, config_received or self_check_result."`
	Detail   string    `json:"detail,omitempty"`
	Detected string    `json:"detected_egress_ip,omitempty"`
}

// Tag starts the tags of an address's events.
func Tag(address string) string { return "mesh/ip/" + address + "/" }

const egressSource = "egress"

func siteSource(site string) string { return "inbound-" + site }
