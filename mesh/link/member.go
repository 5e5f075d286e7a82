package link

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/task"
	"opsmesh/fsm/watch"
	"opsmesh/mesh/port"
	"opsmesh/mesh/store"
	"opsmesh/mesh/trust"
)

const (
	epochKey   = "epoch"
	serversKey = "servers"

	redialSoon  = 10 * time.Millisecond
	redialLater = time.Second
	// farewell bounds the wait for the leader when a node stops.
	farewell = time.Second
)

// MemberConfig is what a node's end of the link needs.
type MemberConfig struct {
	Path        string // of the journal and outbox
	Credentials *trust.Credentials
	Claims      roster.Claims
	Executor    Executor
	// Watch runs a beacon or a source until the context ends.
	Watch func(context.Context, watch.Watch, watch.Outlet)
	// Route lists the addresses to try, given those of the servers as last heard.
	Route func(servers []string) []string
	// StopTasks ends the running tasks when the node stops, rather than leaving them to its next start.
	StopTasks bool
	// TakeKeys keeps what the leader has renewed.
	TakeKeys func(Keys) error
	// Fail stops the node.
	Fail func(error)
	Log  *slog.Logger
}

// Member is a node's end of the link.
type Member struct {
	config MemberConfig
	store  *store.Store
	outbox *outbox
	worker *worker
	keeper *keeper
	zero   time.Time

	leaving chan struct{}
	linked  chan struct{} // closed at the first welcome

	mu      sync.Mutex
	servers []string
	reached string // the address of the current or last link
	up      bool
}

// OpenMember opens the node's journal.
func OpenMember(config MemberConfig) (*Member, error) {
	s, err := store.Open(config.Path, 0)
	if err != nil {
		return nil, err
	}
	m := &Member{config: config, store: s, zero: time.Now(), leaving: make(chan struct{}), linked: make(chan struct{})}
	if stored := s.Get(store.Meta, serversKey); stored != nil {
		m.servers, _ = core.Decode[[]string](stored) // only a hint
	}
	if m.outbox, err = openOutbox(s, config.Claims.Boot); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	m.worker = &worker{
		executor: config.Executor, outbox: m.outbox, clock: m.stamp, fail: config.Fail,
		slots: make(chan struct{}, maxRunning), tasks: map[string]*work{},
	}
	m.worker.life, m.worker.stop = context.WithCancelCause(context.Background())
	m.keeper = newKeeper(m)
	return m, nil
}

// stamp also counts time that the monotonic clock misses, as when the machine is suspended.
func (m *Member) stamp() time.Duration {
	now := time.Now()
	return max(now.Sub(m.zero), now.Round(0).Sub(m.zero.Round(0)))
}

// Linked is closed once the leader has first admitted the node.
func (m *Member) Linked() <-chan struct{} { return m.linked }

// Up reports whether the node is linked now.
func (m *Member) Up() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.up
}

// Servers lists the servers' addresses as last heard.
func (m *Member) Servers() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.servers
}

// Addresses lists the ways to a server, starting with the one that last worked.
func (m *Member) Addresses() []string {
	m.mu.Lock()
	reached, servers := m.reached, m.servers
	m.mu.Unlock()
	return port.Distinct([]string{reached}, m.config.Route(servers))
}

// Run keeps the link until ctx ends, and then says goodbye. It returns an error if the mesh refuses the node.
func (m *Member) Run(ctx context.Context) error {
	linking, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	var leave sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	err := m.worker.recover()
	leave.Go(func() {
		m.keeper.run(ctx)
		cause := context.Canceled
		if m.config.StopTasks {
			cause = task.Stop(task.Canceled)
		}
		m.worker.close(cause)
		if close(m.leaving); m.Up() {
			port.Pause(linking, farewell)
		}
		giveUp()
	})
	if err == nil {
		err = m.keepLinked(ctx, linking)
	}
	stop()
	giveUp()
	leave.Wait()
	return err
}

// Close closes the journal, once Run has returned.
func (m *Member) Close() error { return errors.Join(m.outbox.sync(), m.store.Close()) }

func (m *Member) keepLinked(ctx, linking context.Context) error {
	var complained time.Time
	for wait := redialSoon; ; wait = min(2*wait, redialLater) {
		err := m.link(linking)
		if refusal, ok := final(err); ok {
			return refusal
		}
		m.mu.Lock()
		wasUp := m.up
		m.up = false
		m.mu.Unlock()
		if wasUp {
			wait, complained = redialSoon, time.Time{}
		} else if wait == redialLater && time.Since(complained) > time.Minute {
			complained = time.Now()
			m.config.Log.Warn("no link to the leader; still trying", "cause", err)
		}
		if !port.Pause(ctx, wait/2+rand.N(wait/2)) {
			return nil
		}
	}
}

// dial reaches the leader through whichever node answers first.
func (m *Member) dial(ctx context.Context, route port.Route) (net.Conn, string, error) {
	return port.First(ctx, m.Addresses(), func(ctx context.Context, address string) (net.Conn, error) {
		raw, err := port.Dial(ctx, address, port.Preamble{Route: route})
		if err != nil {
			return nil, err
		}
		conn, _, err := m.config.Credentials.Connect(ctx, raw)
		return conn, err
	})
}

func (m *Member) link(ctx context.Context) error {
	conn, address, err := m.dial(ctx, port.Link)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	w, echoes, welcomed := newWire[down, up](conn, maxDownFrame), make(chan string, 1), make(chan struct{})
	beat := time.NewTicker(beatEvery)
	defer beat.Stop()
	var sender sync.WaitGroup
	defer sender.Wait()
	defer end()
	sender.Go(func() {
		defer end()
		m.speak(ctx, w, beat.C, echoes, welcomed)
	})
	welcome := sync.OnceFunc(func() { close(welcomed) })
	for {
		frame, err := w.receive()
		switch {
		case err != nil:
			return err
		case frame.Refusal != nil:
			return frame.Refusal
		case frame.Welcome != nil:
			m.welcome(*frame.Welcome, address)
			welcome()
		case frame.Beat > 0:
			w.beat.Store(int64(frame.Beat))
			beat.Reset(frame.Beat)
		case frame.Challenge != "":
			select {
			case echoes <- frame.Challenge:
			case <-ctx.Done():
			}
		default:
			m.obey(frame)
		}
	}
}

// speak sends one batch of letters at a time, so that those which wait meanwhile share the next commit.
func (m *Member) speak(ctx context.Context, w *wire[down, up], beat <-chan time.Time, echoes <-chan string, welcomed <-chan struct{}) {
	frame := up{Hello: &hello{Format: Format, Epoch: m.store.Number(epochKey), Claims: m.config.Claims, Tasks: m.worker.known()}}
	var inFlight roster.Mark
	leaving := m.leaving
	for due := true; ; {
		if welcomed == nil {
			if frame.Letters = m.outbox.batch(inFlight); len(frame.Letters) > 0 {
				inFlight, due = frame.Letters[len(frame.Letters)-1].Mark, true
			}
			frame.Goodbye = leaving == nil && m.outbox.empty()
		}
		if frame.Stamp = m.stamp(); (due || frame.Goodbye) && w.send(frame) != nil {
			return
		}
		frame, due = up{}, false
		select {
		case <-m.outbox.posted:
		case <-welcomed:
			welcomed = nil
		case <-leaving:
			leaving = nil
		case frame.Echo = <-echoes:
			due = true
		case <-beat:
			due = true
		case <-ctx.Done():
			return
		}
	}
}

func (m *Member) welcome(w welcome, address string) {
	if w.Epoch != m.store.Number(epochKey) {
		m.remember(store.SetNumber(epochKey, w.Epoch))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reached == "" {
		close(m.linked)
	}
	m.up, m.reached = true, address
	m.config.Log.Info("linked to the leader", "leader", w.Leader, "through", address)
}

func (m *Member) remember(writes ...core.Write) {
	if err := m.outbox.sync(writes...); err != nil {
		m.config.Log.Warn("cannot write to the data folder", "cause", err)
	}
}

func (m *Member) obey(frame down) {
	if frame.Keys != nil {
		if err := m.config.TakeKeys(*frame.Keys); err != nil {
			m.config.Log.Warn("cannot keep a renewed key", "cause", err)
		}
	}
	if frame.Servers != nil {
		m.mu.Lock()
		changed := !slices.Equal(m.servers, frame.Servers)
		m.servers = frame.Servers
		m.mu.Unlock()
		if changed {
			m.remember(core.Write{Bucket: store.Meta, Key: serversKey, Value: core.Encode(frame.Servers)})
		}
	}
	if frame.Watches != nil {
		m.keeper.set(*frame.Watches)
	}
	m.outbox.confirm(frame.Marks)
	for _, id := range frame.Drop {
		m.worker.drop(id)
	}
	for _, id := range frame.Cancel {
		m.worker.cancel(id)
	}
	if frame.Assign != nil {
		m.worker.assign(*frame.Assign)
	}
}
