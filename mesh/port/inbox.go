package port

import (
	"context"
	"net"
	"sync"
)

// Inbox is a net.Listener for the connections of one route.
type Inbox struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	close   func()
}

// NewInbox returns an empty inbox.
func NewInbox(address net.Addr) *Inbox {
	closed := make(chan struct{})
	return &Inbox{
		address: address,
		conns:   make(chan net.Conn),
		closed:  closed,
		close:   sync.OnceFunc(func() { close(closed) }),
	}
}

// Deliver hands a connection to whoever calls Accept.
func (i *Inbox) Deliver(ctx context.Context, conn net.Conn) {
	select {
	case i.conns <- conn:
		return
	case <-i.closed:
	case <-ctx.Done():
	}
	_ = conn.Close()
}

// Conns is the stream of connections, for a reader that wants a channel.
func (i *Inbox) Conns() <-chan net.Conn { return i.conns }

// Accept waits for a connection.
func (i *Inbox) Accept() (net.Conn, error) {
	select {
	case conn := <-i.conns:
		return conn, nil
	case <-i.closed:
		return nil, net.ErrClosed
	}
}

// Close makes Accept fail.
func (i *Inbox) Close() error {
	i.close()
	return nil
}

// Addr returns the address given to NewInbox.
func (i *Inbox) Addr() net.Addr { return i.address }
