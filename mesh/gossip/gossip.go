// Package gossip spreads word of where servers are. What it says is only ever a hint: whoever is found at an
// address must still show a certificate.
package gossip

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"opsmesh/fsm/access"
	"opsmesh/fsm/roster"
	"opsmesh/mesh/port"
)

const (
	// memberlist forgets a peer after a long partition, so the seeds are tried again for ever.
	rejoinSoon  = 250 * time.Millisecond
	rejoinLater = 30 * time.Second
)

// Config is what gossip needs.
type Config struct {
	Who       roster.Identity
	Port      *port.Port
	Advertise string
	Key       []byte
	// Seeds lists the addresses that should be among the members.
	Seeds func() []string
	Log   *slog.Logger
}

// Gossip is a node's membership.
type Gossip struct {
	config    Config
	list      *memberlist.Memberlist
	keys      *memberlist.Keyring
	transport *transport
	stop      context.CancelFunc

	mu      sync.Mutex
	servers map[string]server // by member name
	present map[string]int    // members by address
}

type server struct{ id, address string }

// Start begins to gossip.
func Start(config Config) (*Gossip, error) {
	resolved, err := net.ResolveUDPAddr("udp", config.Advertise)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	g := &Gossip{config: config, stop: stop, servers: map[string]server{}, present: map[string]int{}}
	g.transport = &transport{
		port: config.Port, streams: port.NewInbox(resolved), packets: make(chan *memberlist.Packet), life: life,
		advertise: netip.AddrPortFrom(resolved.AddrPort().Addr().Unmap(), resolved.AddrPort().Port()),
	}
	settings := memberlist.DefaultLANConfig()
	// With the address in the name, a node that moves is a new member and never a conflict.
	settings.Name = config.Who.ID + "@" + config.Advertise
	settings.Transport, settings.SecretKey, settings.Label = g.transport, config.Key, "opsmesh"
	settings.Delegate, settings.Events = delegate{g}, delegate{g}
	settings.TCPTimeout, settings.EnableCompression = 3*time.Second, false
	settings.Logger = slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug)
	if g.list, err = memberlist.Create(settings); err != nil {
		stop()
		return nil, err
	}
	g.keys = settings.Keyring
	go g.transport.receive()
	go g.rejoin(life)
	return g, nil
}

// Serve takes another member's connection.
func (g *Gossip) Serve(ctx context.Context, conn *port.Conn) { g.transport.streams.Deliver(ctx, conn) }

// UseKey makes a key the only one.
func (g *Gossip) UseKey(key []byte) error {
	old := g.keys.GetPrimaryKey()
	return errors.Join(g.keys.AddKey(key), g.keys.UseKey(key), g.keys.RemoveKey(old))
}

// Close stops gossiping. Others notice by themselves, and nothing depends on how soon.
func (g *Gossip) Close() error {
	g.stop()
	return g.list.Shutdown()
}

func (g *Gossip) rejoin(ctx context.Context) {
	for wait := rejoinSoon; ; wait = min(2*wait, rejoinLater) {
		var joins sync.WaitGroup
		for _, seed := range g.config.Seeds() {
			g.mu.Lock()
			present := g.present[seed] > 0
			g.mu.Unlock()
			if !present {
				joins.Go(func() { _, _ = g.list.Join([]string{seed}) }) // the next round tries again
			}
		}
		joins.Wait()
		if !port.Pause(ctx, wait) {
			return
		}
	}
}

// Servers lists the addresses at which the server with this id was heard of, or every server's if id is empty.
func (g *Gossip) Servers(id string) []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var addresses []string
	for _, name := range slices.Sorted(maps.Keys(g.servers)) {
		if known := g.servers[name]; id == "" || known.id == id {
			addresses = append(addresses, known.address)
		}
	}
	return addresses
}

// delegate answers memberlist, which calls under its own lock. A member's meta is its id if it is a server.
type delegate struct{ *Gossip }

func (d delegate) NodeMeta(int) []byte {
	if d.config.Who.Role != access.Server {
		return nil
	}
	return []byte(d.config.Who.ID)
}

func (d delegate) NotifyJoin(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.present[node.Address()]++
	if len(node.Meta) > 0 {
		d.servers[node.Name] = server{id: string(node.Meta), address: node.Address()}
	}
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.present[node.Address()]--
	if d.present[node.Address()] <= 0 {
		delete(d.present, node.Address())
	}
	delete(d.servers, node.Name)
}

func (delegate) NotifyUpdate(*memberlist.Node)   {}
func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}
