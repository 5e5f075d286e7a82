package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

// bodyBytes is enough to meet a path that stalls or drops large packets.
const bodyBytes = 64 << 10

const stallHint = ", as behind an MTU black hole or a filter"

// get uses a new connection and no proxy, and follows no redirect: what is checked is the path to this one host.
func (o origin) get(ctx context.Context, url string) (status int, body []byte, err error) {
	var connected, ready atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { ready.Store(true) }})
	request, err := http.NewRequestWithContext(traced, http.MethodGet, url, nil)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("User-Agent", "opsmesh")
	if password, set := request.URL.User.Password(); set {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	transport := &http.Transport{
		// The transport's own context for a dial outlives the request.
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			conn, err := o.dial(ctx, address)
			if connected.Store(err == nil); err == nil {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		},
		TLSClientConfig:   &tls.Config{RootCAs: o.roots, MinVersion: tls.VersionTLS12},
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: bodyBytes,
	}
	response, err := transport.RoundTrip(request)
	switch {
	case err != nil && ready.Load():
		return 0, nil, brokenOff(ctx, "connected, but the request", "", err)
	case err != nil && connected.Load():
		return 0, nil, brokenOff(ctx, "connected, but the TLS handshake", "", err)
	case err != nil:
		return 0, nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, bodyBytes)); err != nil {
		return 0, nil, brokenOff(ctx, "the answer", fmt.Sprintf(" after %d bytes", len(body)), err)
	}
	return response.StatusCode, body, nil
}

// brokenOff tells a stall from a failure, on a connection that had been made.
func brokenOff(ctx context.Context, what, when string, err error) error {
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault(fmt.Sprintf("the certificate, issued by %q, is not valid: %v", invalid.UnverifiedCertificates[0].Issuer.String(), invalid.Err))
	}
	if ctx.Err() != nil || timedOut(err) {
		return fault(what + " stalled" + when + stallHint)
	}
	return fault(what + " failed" + when + ": " + plain(err, 0))
}

// fetch passes any answer that shows the server to be serving this address. A registry's root asks for a login or
// has no page, while a block by address is a 403, 429 or 451.
func (o origin) fetch(ctx context.Context, url string) (note string, err error) {
	status, _, err := o.get(ctx, url)
	note = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	switch {
	case err != nil:
		return "", err
	case status < http.StatusMultipleChoices:
		return "", nil
	case status < http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusNotFound:
		return note, nil
	}
	return "", fault(note)
}
