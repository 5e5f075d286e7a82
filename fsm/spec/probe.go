package spec

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"opsmesh/fsm/spec/check"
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

	CheckReverseDNS CheckType = "rdns"
	CheckDNSBL      CheckType = "dnsbl"
)

// CheckTypes lists the types of check that can be made on a target.
var CheckTypes = []CheckType{CheckHTTPS, CheckHTTP, CheckTCP, CheckSSH, CheckICMP}

// Probe is one check to make.
type Probe struct {
	Type   CheckType `cbor:"Type"`
	Target string    `cbor:"Target"` // as the user wrote it
	Dial   string    `cbor:"Dial"`   // a URL for HTTP, a host for ICMP, the address for the DNS checks, else host:port
}

// EgressProbes lists the checks that a validator makes from an address.
func (v *Validation) EgressProbes() ([]Probe, error) {
	var probes []Probe
	for _, target := range v.Targets {
		kinds, rest := orDefault(v.CheckTypes, CheckHTTPS, CheckICMP), target
		if scheme, after, isURL := strings.Cut(target, "://"); isURL {
			kinds, rest = []CheckType{CheckType(strings.ToLower(scheme))}, after
		} else if ip, err := netip.ParseAddr(target); err == nil && ip.Is6() {
			rest = "[" + target + "]"
		}
		if len(kinds) == 0 {
			return nil, fmt.Errorf("target %q has no scheme, and check_types is empty", target)
		}
		for _, kind := range kinds {
			dial, err := dialString(kind, rest)
			if err != nil {
				return nil, fmt.Errorf("target %q: %w", target, err)
			}
			probes = appendNew(probes, Probe{Type: kind, Target: target, Dial: dial})
		}
	}
	return probes, nil
}

func dialString(kind CheckType, hostAndPath string) (string, error) {
	if !slices.Contains(CheckTypes, kind) {
		return "", check.Unknown("check type", kind, CheckTypes)
	}
	u, err := url.Parse(string(kind) + "://" + hostAndPath)
	if err != nil || u.Hostname() == "" {
		return "", fmt.Errorf("%q is not a host", hostAndPath)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return "", fmt.Errorf("%s is not a port", u.Port())
	}
	switch {
	case kind == CheckHTTPS || kind == CheckHTTP:
		return u.String(), nil
	case kind == CheckICMP:
		return u.Hostname(), nil
	case u.Port() != "":
		return u.Host, nil
	case kind == CheckSSH:
		return net.JoinHostPort(u.Hostname(), "22"), nil
	}
	return "", fmt.Errorf("a tcp check needs a port, as in tcp://%s:443", u.Host)
}

// DNSProbes lists what is looked up about an address.
func (v *Validation) DNSProbes(address string) []Probe {
	var probes []Probe
	if v.ReverseDNS {
		probes = append(probes, Probe{Type: CheckReverseDNS, Target: address, Dial: address})
	}
	for _, zone := range v.DNSBL {
		probes = appendNew(probes, Probe{Type: CheckDNSBL, Target: zone, Dial: address})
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

func appendNew(probes []Probe, probe Probe) []Probe {
	if slices.Contains(probes, probe) {
		return probes
	}
	return append(probes, probe)
}
