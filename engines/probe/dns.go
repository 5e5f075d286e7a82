package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// A block list answers from one block for an address that it lists, and from a part of it for a query that it refuses.
var (
	listedCodes  = netip.MustParsePrefix("127.0.0.0/8")
	refusalCodes = netip.MustParsePrefix("127.255.255.0/24")
)

// alwaysListed is the test entry that every working block list has (RFC 5782).
const alwaysListed = "127.0.0.2"

func resolverAt(nameserver string) *net.Resolver {
	if nameserver == "" {
		return net.DefaultResolver
	}
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, nameserver)
	}}
}

func notFound(err error) bool {
	failure, ok := errors.AsType[*net.DNSError](err)
	return ok && failure.IsNotFound
}

// reverseDNS passes an address with a name that resolves back to it, which is what mail servers ask for.
func (o origin) reverseDNS(ctx context.Context, address string) (name string, err error) {
	names, err := o.resolver.LookupAddr(ctx, address)
	if len(names) == 0 && (err == nil || notFound(err)) {
		return "", fault("the address has no PTR record")
	}
	for _, name := range names {
		var addresses []string
		if addresses, err = o.resolver.LookupHost(ctx, dns.Fqdn(name)); slices.Contains(addresses, address) {
			return strings.TrimSuffix(name, "."), nil
		} else if err == nil || notFound(err) {
			err = fault(fmt.Sprintf("the PTR name %s does not resolve back to the address", strings.TrimSuffix(name, ".")))
		}
	}
	return "", err
}

// blockList fails a listed address. A list that refuses, or that lists nothing, says nothing about the address.
func (o origin) blockList(ctx context.Context, address, zone string) error {
	codes, err := o.listing(ctx, address, zone)
	if len(codes) > 0 {
		return fault(fmt.Sprintf("listed, with the codes %v", codes))
	}
	if err == nil {
		if codes, err = o.listing(ctx, alwaysListed, zone); err == nil && len(codes) == 0 {
			err = errors.New("it lacks the test entry, so it is dead or its name is misspelt")
		}
	}
	if err != nil {
		return trouble{fmt.Errorf("the block list %s cannot be used: %w", zone, err)}
	}
	return nil
}

func (o origin) listing(ctx context.Context, address, zone string) ([]netip.Addr, error) {
	reversed, err := dns.ReverseAddr(address)
	if err != nil {
		return nil, err
	}
	reversed = strings.TrimSuffix(strings.TrimSuffix(reversed, "in-addr.arpa."), "ip6.arpa.")
	codes, err := o.resolver.LookupNetIP(ctx, "ip4", reversed+dns.Fqdn(zone))
	if notFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, errors.New(plain(err, 0))
	}
	for i := range codes {
		if codes[i] = codes[i].Unmap(); !listedCodes.Contains(codes[i]) || refusalCodes.Contains(codes[i]) {
			return nil, fmt.Errorf("it answers %s, which is a refusal; many lists refuse public resolvers, so set resolver to one of your own", codes[i])
		}
	}
	return codes, nil
}
