package task

import (
	"time"

	"opsmesh/fsm/spec"
)

// Hold has a validator take an address, check it from within, and answer on it until the task is canceled.
type Hold struct {
	Address string
	Listen  []int
	Echoes  []string
	Egress  Probe
}

// Probe is a set of checks to make at once.
type Probe struct {
	Checks  []spec.Probe
	Timeout time.Duration
}

// Finding is one thing learnt about an address.
type Finding struct {
	SelfCheck *SelfCheck `cbor:",omitempty"`
	Check     *Check     `cbor:",omitempty"`
}

// SelfCheck is what the IP echoes saw.
type SelfCheck struct {
	Success  bool   `json:"success"`
	Detected string `json:"detected_egress_ip,omitempty"` // empty if no echo answered
	Reason   string `json:"reason,omitempty"`
}

// Check is the outcome of one probe.
type Check struct {
	Source    string         `json:"source" doc:"egress, or inbound-<site>."`
	Type      spec.CheckType `json:"check_type"`
	Target    string         `json:"target"`
	Success   bool           `json:"success"`
	LatencyMS float64        `json:"latency_ms"`
	Reason    string         `json:"reason"`
}
