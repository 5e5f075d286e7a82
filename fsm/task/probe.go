package task

import (
	"time"

	"opsmesh/fsm/spec"
)

// Hold has a validator take an address, check it from within, and answer on it until the task is canceled.
type Hold struct {
	Address string `cbor:"Address"`
	// FixedIP is what the cloud maps the address to. It is empty in mock mode, where the validator owns the address.
	FixedIP string `cbor:"FixedIP"`
	// Settle is how long the self-check is repeated before a failure counts.
	Settle time.Duration `cbor:"Settle"`
	Listen []int         `cbor:"Listen"`
	Echoes []string      `cbor:"Echoes"`
	Egress Probe         `cbor:"Egress"`
}

// Probe is a set of checks to make at once.
type Probe struct {
	Checks  []spec.Probe  `cbor:"Checks"`
	Timeout time.Duration `cbor:"Timeout"`
	// Nameserver is an address and port, or empty for the node's own.
	Nameserver string `cbor:"Nameserver,omitempty"`
	// Echoes are asked in place of any checks, to learn whether they answer the node while it holds no address.
	Echoes []string `cbor:"Echoes,omitempty"`
}

// Finding is one thing learnt about an address.
type Finding struct {
	// Received says that the validator has its instructions.
	Received  bool       `cbor:"Received,omitempty"`
	SelfCheck *SelfCheck `cbor:"SelfCheck,omitempty"`
	Check     *Check     `cbor:"Check,omitempty"`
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
