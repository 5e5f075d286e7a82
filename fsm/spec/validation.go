package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// ModeMock calls no cloud: the validator sends from, and listens on, the address itself.
const ModeMock = "mock"

const maxChecks = 1000

// Validation says how addresses are checked.
type Validation struct {
	Header
	OpenStack             OpenStack   `json:"openstack"`
	Validators            []Validator `json:"validators"`
	Sites                 []Site      `json:"sites,omitempty"`
	IPEcho                []string    `json:"ip_echo"`
	Targets               []string    `json:"targets,omitempty"`
	CheckTypes            []CheckType `json:"check_types,omitzero"`
	InboundCheckTypes     []CheckType `json:"inbound_check_types,omitzero"`
	InboundPorts          []int       `json:"inbound_ports,omitzero"`
	CheckingWindowSeconds int         `json:"checking_window_seconds,omitempty"`
	CheckTimeoutSeconds   int         `json:"check_timeout_seconds,omitempty"`
	IPAddresses           []string    `json:"ip_addresses,omitempty"`
}

// OpenStack says how an address reaches a validator.
type OpenStack struct {
	Mode string `json:"mode"`
}

// Validator is a node that takes addresses, one at a time.
type Validator struct {
	Node   string `json:"node"`
	PortID string `json:"port_id,omitempty"`
}

// Site is a node that checks addresses from outside.
type Site struct {
	Name string `json:"name"`
	Node string `json:"node"`
}

// Window is how long the checks of one address may take.
func (v *Validation) Window() time.Duration {
	return time.Duration(cmp.Or(v.CheckingWindowSeconds, 120)) * time.Second
}

// CheckTimeout is how long one check may take. By default it leaves time to report within the window.
func (v *Validation) CheckTimeout() time.Duration {
	return cmp.Or(time.Duration(v.CheckTimeoutSeconds)*time.Second, min(10*time.Second, v.Window()/2))
}

func orDefault[T any](given []T, fallback ...T) []T {
	if given == nil {
		return fallback
	}
	return given
}

func (v *Validation) check(p *problems) {
	switch v.OpenStack.Mode {
	case ModeMock:
	case "real":
		p.add(errors.New("this version has no OpenStack client: only mode mock works"), "openstack", "mode")
	default:
		p.add(errors.New("openstack.mode is required, and is real or mock"), "openstack", "mode")
	}
	v.checkNodes(p)
	if len(v.IPEcho) == 0 {
		p.add(errors.New("ip_echo is required: name a URL that answers with the caller's address"), "ip_echo")
	}
	for _, echo := range v.IPEcho {
		if u, err := url.Parse(echo); err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
			p.add(fmt.Errorf("ip_echo %q is not an http or https URL", echo), "ip_echo")
		}
	}
	v.checkProbes(p)
	if v.CheckingWindowSeconds < 0 || v.CheckingWindowSeconds > 86400 {
		p.add(errors.New("checking_window_seconds must be 1 to 86400"), "checking_window_seconds")
	} else if v.CheckTimeoutSeconds < 0 || v.CheckTimeoutSeconds >= int(v.Window().Seconds()) {
		p.add(errors.New("check_timeout_seconds must be positive and less than the checking window"), "check_timeout_seconds")
	}
	_, err := ExpandAddresses(v.IPAddresses)
	p.add(err, "ip_addresses")
}

func (v *Validation) checkNodes(p *problems) {
	if len(v.Validators) == 0 {
		p.add(errors.New("validators is required: name at least one node"), "validators")
	}
	seen := map[[2]string]bool{}
	once := func(key string, i int, name string, err error) {
		if err == nil && seen[[2]string{key, name}] {
			err = fmt.Errorf("%s lists %q twice", key, name)
		}
		seen[[2]string{key, name}] = true
		p.add(err, key, strconv.Itoa(i))
	}
	for i, validator := range v.Validators {
		once("validators", i, validator.Node, CheckNodeName(validator.Node))
	}
	for i, site := range v.Sites {
		once("sites", i, site.Name, cmp.Or(CheckName("site name", site.Name), CheckNodeName(site.Node)))
	}
}

func (v *Validation) checkProbes(p *problems) {
	for _, kind := range v.CheckTypes {
		p.add(OneOf("a check type", cmp.Or(kind, "?"), CheckTypes...), "check_types")
	}
	for _, kind := range v.InboundCheckTypes {
		p.add(OneOf("an inbound check type", cmp.Or(kind, "?"), CheckTCP, CheckICMP), "inbound_check_types")
	}
	if i := slices.IndexFunc(v.InboundPorts, func(port int) bool { return port < 1 || port > 65535 }); i >= 0 {
		p.add(fmt.Errorf("%d is not a port", v.InboundPorts[i]), "inbound_ports")
	}
	if max(len(v.Targets), len(v.InboundPorts), len(v.IPEcho), len(v.CheckTypes)) > maxChecks {
		p.add(fmt.Errorf("targets, inbound_ports and ip_echo each take at most %d entries", maxChecks))
		return
	}
	egress, err := v.EgressProbes()
	p.add(err, "targets")
	inbound := len(v.InboundProbes(""))
	switch {
	case len(v.Sites) > 0 && inbound == 0:
		p.add(errors.New("the sites have nothing to check: give inbound_check_types and inbound_ports"), "sites")
	case err == nil && len(egress) == 0 && len(v.Sites) == 0:
		p.add(errors.New("nothing would be checked: give targets or sites"), "targets")
	}
}
