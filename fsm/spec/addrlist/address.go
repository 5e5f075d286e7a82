// Package addrlist reads addresses, ranges and the files that list them.
package addrlist

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"go4.org/netipx"
)

// Limits on a list of addresses.
const (
	MaxRange     = 65_536
	MaxAddresses = 262_144
)

// ParseRange reads an address, a CIDR block, or a range such as 10.0.0.5-10.0.0.9 or 10.0.0.5-9.
func ParseRange(text string) (netipx.IPRange, error) {
	if block, err := netip.ParsePrefix(text); err == nil {
		if block != block.Masked() {
			return netipx.IPRange{}, fmt.Errorf("%q is ambiguous: write %s for the address, or %s for the block", text, block.Addr(), block.Masked())
		}
		return netipx.RangeOfPrefix(block), nil
	}
	first, last, isRange := strings.Cut(text, "-")
	first, last = strings.TrimSpace(first), strings.TrimSpace(last)
	if !isRange {
		last = first
	} else if _, err := strconv.Atoi(last); err == nil {
		last = first[:strings.LastIndex(first, ".")+1] + last
	}
	from, _ := netip.ParseAddr(first) // a failure leaves the range invalid
	to, _ := netip.ParseAddr(last)
	span := netipx.IPRangeFrom(from.Unmap(), to.Unmap())
	if !span.IsValid() || from.Zone() != "" {
		return span, fmt.Errorf("%.80q is not an address, a CIDR block or a rising range", text)
	}
	return span, nil
}

// Expand lists each address of the items once, in the order given.
func Expand(items []string) ([]netip.Addr, error) {
	e := expansion{seen: map[netip.Addr]bool{}}
	if err := e.add(items); err != nil {
		return nil, err
	}
	return e.addresses, nil
}

type expansion struct {
	addresses []netip.Addr
	seen      map[netip.Addr]bool
	total     int // with repeats, which cost time too
}

func (e *expansion) add(items []string) error {
	for _, item := range items {
		span, err := ParseRange(item)
		if err != nil {
			return err
		}
		for ip, count := span.From(), 0; span.Contains(ip); ip, count = ip.Next(), count+1 {
			switch e.total++; {
			case count == MaxRange:
				return fmt.Errorf("%s has more than %d addresses", item, MaxRange)
			case e.total > MaxAddresses:
				return fmt.Errorf("more than %d addresses at once", MaxAddresses)
			case (!ip.IsGlobalUnicast() && !ip.IsLoopback()) || ip.Is4In6():
				return fmt.Errorf("%s is not a routable unicast address", ip)
			case !e.seen[ip]:
				e.seen[ip] = true
				e.addresses = append(e.addresses, ip)
			}
		}
	}
	return nil
}
