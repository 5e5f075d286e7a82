package probe

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

const (
	pings = 3
	// pingWait is how long one echo is waited for before the next is sent.
	pingWait = time.Second
)

type pinger struct {
	conn           *icmp.PacketConn
	to             net.Addr
	request, reply icmp.Type
}

// openPinger prefers the unprivileged kind of socket.
func (o origin) openPinger(target netip.Addr) (*pinger, error) {
	p := &pinger{request: ipv4.ICMPTypeEcho, reply: ipv4.ICMPTypeEchoReply, to: &net.UDPAddr{IP: target.AsSlice()}}
	datagram, raw, from := "udp4", "ip4:icmp", "0.0.0.0"
	if target.Is6() {
		p.request, p.reply, datagram, raw, from = ipv6.ICMPTypeEchoRequest, ipv6.ICMPTypeEchoReply, "udp6", "ip6:ipv6-icmp", "::"
	}
	if o.address.IsValid() {
		from = o.address.String()
	}
	var err error
	if p.conn, err = icmp.ListenPacket(datagram, from); err != nil {
		p.to = &net.IPAddr{IP: target.AsSlice()}
		if p.conn, err = icmp.ListenPacket(raw, from); err != nil {
			return nil, trouble{fmt.Errorf("cannot send ICMP; give the node CAP_NET_RAW, or put its group in net.ipv4.ping_group_range: %w", err)}
		}
	}
	return p, nil
}

// ping passes if any echo returns. It gives their mean round trip, and notes any loss.
func (o origin) ping(ctx context.Context, host string) (latency time.Duration, note string, err error) {
	targets, err := net.DefaultResolver.LookupNetIP(ctx, o.family("ip"), host)
	if err != nil {
		return 0, "", err
	}
	p, err := o.openPinger(targets[0].Unmap())
	if err != nil {
		return 0, "", err
	}
	defer p.conn.Close()
	defer context.AfterFunc(ctx, func() { _ = p.conn.Close() })()
	var total time.Duration
	sent, answered := 0, 0
	for ; sent < pings && ctx.Err() == nil; sent++ {
		began := time.Now()
		returned, err := p.echo(sent)
		if err != nil && ctx.Err() == nil {
			return 0, "", err
		}
		if returned {
			total, answered = total+time.Since(began), answered+1
		}
	}
	if answered < sent {
		note = fmt.Sprintf("%d of %d pings were lost", sent-answered, sent)
	}
	if answered == 0 {
		return 0, "", fault(note)
	}
	return total / time.Duration(answered), note, nil
}

// echo knows its reply by the payload, since the kernel or a NAT may rewrite the id.
func (p *pinger) echo(seq int) (returned bool, err error) {
	payload := []byte(rand.Text())
	packet, err := (&icmp.Message{Type: p.request, Body: &icmp.Echo{ID: int(payload[0])<<8 | int(payload[1]), Seq: seq, Data: payload}}).Marshal(nil)
	if err == nil {
		_, err = p.conn.WriteTo(packet, p.to)
	}
	if err == nil {
		err = p.conn.SetReadDeadline(time.Now().Add(pingWait))
	}
	if err != nil {
		return false, err
	}
	for buffer := make([]byte, 1500); ; {
		n, _, readErr := p.conn.ReadFrom(buffer)
		if readErr != nil {
			return false, nil //nolint:nilerr // no reply came in time
		}
		if message, err := icmp.ParseMessage(p.reply.Protocol(), buffer[:n]); err == nil && message.Type == p.reply {
			if echo, ok := message.Body.(*icmp.Echo); ok && bytes.Equal(echo.Data, payload) {
				return true, nil
			}
		}
	}
}
