package spec

import (
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"
)

// CheckType is the protocol of a check.
type CheckType string

// The check types.
const (
	CheckHTTPS CheckType = "https"
	CheckHTTP  CheckType = "http"
	CheckTCP   CheckType = "tcp"
	CheckSSH   CheckType = "ssh"
	CheckICMP  CheckType = "icmp"
	CheckUDP   CheckType = "udp"
	CheckDNS   CheckType = "dns"

	CheckReverseDNS CheckType = "rdns"
	CheckDNSBL      CheckType = "dnsbl"
)

// CheckTypes lists the types of check that can be made on a target.
var CheckTypes = []CheckType{CheckHTTPS, CheckHTTP, CheckTCP, CheckSSH, CheckICMP, CheckUDP, CheckDNS}

// Probe is one check to make.
type Probe struct {
	Type   CheckType `cbor:"Type"`
	Target string    `cbor:"Target"` // as the user wrote it, with any credential masked
	// A URL for HTTP and DNS, a host for ICMP, the address for rdns and dnsbl, else host:port.
	Dial string `cbor:"Dial"`

	Expect Expectation `cbor:"expect,omitzero"`
}

// EgressProbes lists the checks that a validator makes from an address.
func (v *Validation) EgressProbes() ([]Probe, error) {
	var probes []Probe
	seen := map[[2]string]Probe{}
	for _, target := range v.Targets {
		more, err := target.probes(orDefault(v.CheckTypes, CheckHTTPS, CheckICMP))
		if err != nil {
			return nil, fmt.Errorf("target %q: %w", ShownURL(target.URL), err)
		}
		for _, probe := range more {
			key := [2]string{string(probe.Type), probe.Target}
			if earlier, twice := seen[key]; !twice {
				seen[key], probes = probe, append(probes, probe)
			} else if !reflect.DeepEqual(earlier, probe) {
				return nil, fmt.Errorf("target %q is listed twice, with different settings", probe.Target)
			}
		}
	}
	return probes, nil
}

// DNSProbes lists what is looked up about an address.
func (v *Validation) DNSProbes(address string) []Probe {
	var probes []Probe
	if v.ReverseDNS {
		probes = append(probes, Probe{Type: CheckReverseDNS, Target: address, Dial: address})
	}
	for _, zone := range slices.Compact(slices.Sorted(slices.Values(v.DNSBL))) {
		probes = append(probes, Probe{Type: CheckDNSBL, Target: zone, Dial: address})
	}
	return probes
}

// InboundProbes lists the checks that each site makes on an address.
func (v *Validation) InboundProbes(address string) []Probe {
	var probes []Probe
	for _, port := range v.ListenPorts() {
		target := net.JoinHostPort(address, strconv.Itoa(port))
		probes = append(probes, Probe{Type: CheckTCP, Target: target, Dial: target})
	}
	if v.checksInbound(CheckICMP) {
		probes = append(probes, Probe{Type: CheckICMP, Target: address, Dial: address})
	}
	return probes
}

// ListenPorts lists the ports on which the sites will connect.
func (v *Validation) ListenPorts() []int {
	if len(v.Sites) == 0 || !v.checksInbound(CheckTCP) {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(orDefault(v.InboundPorts, 22, 80, 443, 8080))))
}

func (v *Validation) checksInbound(kind CheckType) bool {
	return slices.Contains(orDefault(v.InboundCheckTypes, CheckTCP, CheckICMP), kind)
}
