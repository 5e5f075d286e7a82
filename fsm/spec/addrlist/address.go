// Package addrlist reads addresses, ranges and the files that list them.
package addrlist

import (
	"fmt"
	"net"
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

// dashes undoes what word processors make of a hyphen.
var dashes = strings.NewReplacer(
	"\u2010", "-", "\u2011", "-", "\u2012", "-", "\u2013", "-", "\u2014", "-", "\u2015", "-", "\u2212", "-", "\uff0d",
	"-",
)

// prefixLength reads 24, /24 or 255.255.255.0.
func prefixLength(text string) (bits int, ok bool) {
	text = strings.TrimPrefix(text, "/")
	if mask, err := netip.ParseAddr(text); err == nil && mask.Is4() {
		bits, size := net.IPMask(mask.AsSlice()).Size()
		return bits, size > 0 && bits > 0
	}
	bits, err := strconv.Atoi(strings.TrimSuffix(text, ".0")) // as a data frame writes it
	return bits, err == nil && bits > 0 && bits <= 128
}

// ParseRange reads an address, a CIDR block, or a range such as 10.0.0.5-10.0.0.9 or 10.0.0.5-9.
func ParseRange(text string) (netipx.IPRange, error) {
	if ip, err := netip.ParseAddr(text); err == nil && ip.Zone() == "" {
		return netipx.IPRangeFrom(ip.Unmap(), ip.Unmap()), nil
	}
	text = dashes.Replace(text)
	if address, mask, _ := strings.Cut(text, "/"); strings.Contains(mask, ".") {
		if bits, isMask := prefixLength(mask); isMask {
			text = fmt.Sprintf("%s/%d", address, bits)
		}
	}
	if block, err := netip.ParsePrefix(text); err == nil {
		if block != block.Masked() {
			return netipx.IPRange{}, fmt.Errorf("%q is ambiguous: write %s for the address, or %s for the block", text,
				block.Addr(), block.Masked())
		}
		return netipx.RangeOfPrefix(block), nil
	}
	first, last, isRange := strings.Cut(text, "-")
	first, last = strings.TrimSpace(first), strings.TrimSpace(last)
	if !isRange {
		last = first
	} else if _, err := strconv.Atoi(strings.TrimPrefix(last, ".")); err == nil {
		last = strings.TrimPrefix(last, ".")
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
	e := expansion{addresses: make([]netip.Addr, 0, min(len(items), MaxAddresses))}
	if err := e.add(items); err != nil {
		return nil, err
	}
	return e.addresses, nil
}

type expansion struct {
	addresses []netip.Addr
	seen      map[[16]byte]struct{} // nil for as long as the addresses rise, when none can be a repeat
	total     int                   // with repeats, which cost time too
}

func (e *expansion) add(items []string) error {
	for _, item := range items {
		span, err := ParseRange(item)
		if err != nil {
			return err
		}
		for ip, count := span.From(), 0; span.Contains(ip); ip, count = ip.Next(), count+1 {
			e.total++
			switch {
			case count == MaxRange:
				return fmt.Errorf("%s has more than %d addresses", item, MaxRange)
			case e.total > MaxAddresses:
				return fmt.Errorf("more than %d addresses at once", MaxAddresses)
			case (!ip.IsGlobalUnicast() && !ip.IsLoopback()) || ip.Is4In6():
				return fmt.Errorf("%s is not a routable unicast address", ip)
			}
			e.take(ip)
		}
	}
	return nil
}

func (e *expansion) take(ip netip.Addr) {
	if last := len(e.addresses) - 1; e.seen == nil && last >= 0 && !e.addresses[last].Less(ip) {
		e.seen = make(map[[16]byte]struct{}, cap(e.addresses))
		for _, earlier := range e.addresses {
			e.seen[earlier.As16()] = struct{}{}
		}
	}
	if e.seen != nil {
		e.seen[ip.As16()] = struct{}{}
	}
	if e.seen == nil || len(e.seen) > len(e.addresses) {
		e.addresses = append(e.addresses, ip)
	}
}
