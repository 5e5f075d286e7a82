package probe

import (
	"cmp"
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
	// A burst of pings is sent together, and repeated while none at all has returned.
	burst, maxBursts = 4, 3
	// pingWait is how long a burst is waited for.
	pingWait = time.Second
)

type pinger struct {
	conn           *icmp.PacketConn
	to             net.Addr
	request, reply icmp.Type
	// pending is when each unanswered ping left. The payload is the key, since the kernel or a NAT may rewrite the id.
	pending map[string]time.Time
	trips   []time.Duration
}

// openPinger prefers the unprivileged kind of socket.
func (o origin) openPinger(target netip.Addr) (*pinger, error) {
	p := &pinger{pending: map[string]time.Time{}, request: ipv4.ICMPTypeEcho, reply: ipv4.ICMPTypeEchoReply, to: &net.UDPAddr{IP: target.AsSlice()}}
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
	targets, err := o.resolver.LookupNetIP(ctx, o.family("ip"), host)
	if err != nil {
		return 0, "", err
	}
	p, err := o.openPinger(targets[0].Unmap())
	if err != nil {
		return 0, "", err
	}
	defer p.conn.Close()
	defer context.AfterFunc(ctx, func() { _ = p.conn.Close() })()
	for i := 0; i < maxBursts && len(p.trips) == 0 && ctx.Err() == nil; i++ {
		if err := p.sendBurst(); err != nil && ctx.Err() == nil {
			return 0, "", err
		}
		p.collect()
	}
	lost, answered := len(p.pending), len(p.trips)
	if lost > 0 {
		note = fmt.Sprintf("%d of %d pings were lost", lost, lost+answered)
	}
	if answered == 0 {
		return 0, "", fault(cmp.Or(note, "there was no time to send a ping"))
	}
	for _, trip := range p.trips {
		latency += trip / time.Duration(answered)
	}
	return latency, note, nil
}

func (p *pinger) sendBurst() error {
	for range burst {
		payload := rand.Text()
		echo := &icmp.Echo{ID: int(payload[0])<<8 | int(payload[1]), Seq: len(p.pending), Data: []byte(payload)}
		packet, err := (&icmp.Message{Type: p.request, Body: echo}).Marshal(nil)
		if err != nil {
			return err
		}
		p.pending[payload] = time.Now()
		if _, err := p.conn.WriteTo(packet, p.to); err != nil {
			return err
		}
	}
	return p.conn.SetReadDeadline(time.Now().Add(pingWait))
}

// collect reads replies until all are in, or the time is up.
func (p *pinger) collect() {
	for buffer := make([]byte, 1500); len(p.pending) > 0; {
		n, _, err := p.conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		message, err := icmp.ParseMessage(p.reply.Protocol(), buffer[:n])
		if err != nil || message.Type != p.reply {
			continue
		}
		if echo, ok := message.Body.(*icmp.Echo); ok && !p.pending[string(echo.Data)].IsZero() {
			p.trips = append(p.trips, time.Since(p.pending[string(echo.Data)]))
			delete(p.pending, string(echo.Data))
		}
	}
}
