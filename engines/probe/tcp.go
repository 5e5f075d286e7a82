package probe

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"net/netip"
	"strings"
)

// family narrows a network to the origin's own: a connection of the other family would bypass the address.
func (o origin) family(network string) string {
	switch {
	case o.address.Is4():
		return network + "4"
	case o.address.Is6():
		return network + "6"
	}
	return network
}

func (o origin) dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Resolver: o.resolver}
	if o.address.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(o.address, 0))
	}
	return dialer.DialContext(ctx, o.family("tcp"), address)
}

func (o origin) connect(ctx context.Context, address string, talk func(net.Conn) error) error {
	conn, err := o.dial(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if talk == nil {
		return nil
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := talk(conn); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// expectSSH allows the lines that a server may send before its version.
func expectSSH(conn net.Conn) error {
	lines := bufio.NewScanner(io.LimitReader(conn, 8<<10))
	for lines.Scan() {
		if strings.HasPrefix(lines.Text(), "SSH-") {
			return nil
		}
	}
	return cmp.Or(lines.Err(), error(fault("the server did not greet as SSH does")))
}
