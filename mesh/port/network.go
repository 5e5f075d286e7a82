package port

import (
	"context"
	"net"
)

// Network is where a node's or a client's sockets come from: the system, or a simulation.
type Network interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	Listen(ctx context.Context, network, address string) (net.Listener, error)
	ListenPacket(ctx context.Context, network, address string) (net.PacketConn, error)
}

// System is the machine's own network.
var System Network = struct {
	*net.Dialer
	*net.ListenConfig
}{new(net.Dialer), new(net.ListenConfig)}

// Connect opens a TCP connection, and gives up soon on an address that does not answer.
func Connect(ctx context.Context, network Network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return network.DialContext(ctx, "tcp", address)
}
