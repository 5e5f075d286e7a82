package ipqueue

import (
	"cmp"
	"net/netip"

	"go4.org/netipx"

	"opsmesh/fsm/spec/addrlist"
	"opsmesh/fsm/spec/check"
)

// Filter selects addresses. An empty field selects all.
type Filter struct {
	Addresses []string `json:"addresses,omitempty" query:"address" doc:"Addresses, CIDR blocks and ranges."`
	State     State    `json:"state,omitempty" query:"state"`
	Result    Verdict  `json:"result,omitempty" query:"result"`
}

// Compile checks the filter and returns its test.
func (f Filter) Compile() (func(Summary) bool, error) {
	var ranges netipx.IPSetBuilder
	for _, item := range f.Addresses {
		span, err := addrlist.ParseRange(item)
		if err != nil {
			return nil, err
		}
		ranges.AddRange(span)
	}
	set, err := ranges.IPSet()
	if err = cmp.Or(err, check.OneOf("state", f.State, States...), check.OneOf("result", f.Result, Verdicts...)); err != nil {
		return nil, err
	}
	return func(a Summary) bool {
		if cmp.Or(f.State, a.State) != a.State || cmp.Or(f.Result, a.Result) != a.Result {
			return false
		}
		ip, _ := netip.ParseAddr(a.Address) // stored addresses are valid
		return len(f.Addresses) == 0 || set.Contains(ip)
	}, nil
}
