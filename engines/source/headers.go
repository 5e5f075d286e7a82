package source

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
)

// Rules look a header up under the name that its sender wrote, such as X-GitHub-Event, which net/http does not keep.
// So each connection keeps the start of the request that it is reading.
type spellingConn struct {
	net.Conn

	mu   sync.Mutex
	head []byte
}

type spellingListener struct{ net.Listener }

type spellingKey struct{}

func (l spellingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &spellingConn{Conn: conn}, nil
}

func (c *spellingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.head = append(c.head, p[:min(n, maxHeaderBytes-len(c.head))]...)
	return n, err
}

func withSpelling(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, spellingKey{}, conn)
}

func awaitNextRequest(conn net.Conn, state http.ConnState) {
	if c, _ := conn.(*spellingConn); state == http.StateIdle {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.head = nil
	}
}

// headersOf gives each header under the sender's spelling and under the usual one, apart from those with the token.
func headersOf(r *http.Request) map[string]string {
	headers := map[string]string{"Host": r.Host}
	for name, values := range r.Header {
		if name != "Authorization" && name != gitLabHeader {
			headers[name] = strings.Join(values, ", ")
		}
	}
	c, _ := r.Context().Value(spellingKey{}).(*spellingConn)
	c.mu.Lock()
	head, _, _ := strings.Cut(string(c.head), "\r\n\r\n")
	c.mu.Unlock()
	for line := range strings.Lines(head) {
		name, _, _ := strings.Cut(line, ":")
		if value, sent := headers[http.CanonicalHeaderKey(name)]; sent {
			headers[name] = value
		}
	}
	return headers
}
