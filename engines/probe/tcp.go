package probe

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// bodyBytes is enough to meet a path that stalls or drops large packets.
const bodyBytes = 64 << 10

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

func (o origin) dial(ctx context.Context, _, address string) (net.Conn, error) {
	var dialer net.Dialer
	if o.address.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(o.address, 0))
	}
	return dialer.DialContext(ctx, o.family("tcp"), address)
}

func (o origin) connect(ctx context.Context, address string, talk func(net.Conn) error) error {
	conn, err := o.dial(ctx, "", address)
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

// get uses a new connection and no proxy, and follows no redirect: what is checked is the path to this one host.
func (o origin) get(ctx context.Context, url string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("User-Agent", "opsmesh")
	if password, set := request.URL.User.Password(); set {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	transport := &http.Transport{
		// The transport's own context for a dial outlives the request.
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return o.dial(ctx, network, address)
		},
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: bodyBytes,
	}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, bodyBytes)); err != nil {
		return 0, nil, fault(fmt.Sprintf("the answer broke off or stalled after %d bytes", len(body)))
	}
	return response.StatusCode, body, nil
}

// fetch passes any answer that shows the server to be serving this address. A registry's root asks for a login or
// has no page, while a block by address is a 403, 429 or 451.
func (o origin) fetch(ctx context.Context, url string) (note string, err error) {
	status, _, err := o.get(ctx, url)
	note = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	switch {
	case err != nil:
		return "", err
	case status < http.StatusBadRequest:
		return "", nil
	case status == http.StatusUnauthorized || status == http.StatusNotFound:
		return note, nil
	}
	return "", fault(note)
}
