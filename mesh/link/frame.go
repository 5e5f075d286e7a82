// Package link is the one connection that every node holds to the leader. Tasks go down it and reports come up,
// and it is the only evidence of whether a node is alive.
package link

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/task"
	"opsmesh/fsm/watch"
)

// Format is the version of the link's frames.
const Format = 1

const (
	beatEvery = time.Second
	// briskBeat is for a validator, whose connections die without a word each time its public address changes.
	briskBeat = 150 * time.Millisecond
	// missedBeats is how many beats either end waits for a byte before it calls the link dead.
	missedBeats = 4

	// maxUpRate is how many bytes a second the leader takes from one node.
	maxUpRate    = 16 << 20
	maxUpFrame   = 8 << 20
	maxDownFrame = 64 << 20
)

// up is a frame from a node.
type up struct {
	// Stamp is the node's own clock, by which the leader states deadlines, so that clocks need not agree.
	Stamp   time.Duration
	Hello   *hello       `cbor:",omitempty"`
	Letters []fsm.Letter `cbor:",omitempty"`
	Echo    string       `cbor:",omitempty"`
	Goodbye bool         `cbor:",omitempty"`
}

type hello struct {
	Format int
	Epoch  uint64
	Claims roster.Claims
	Tasks  []string // that the node already knows
}

// down is a frame from the leader. All that one update says comes from one look at the state, and the state only
// moves forward, so a task that was dropped is never assigned again.
type down struct {
	Refusal *core.Refusal `cbor:",omitempty"`
	Welcome *welcome      `cbor:",omitempty"`
	Servers []string      `cbor:",omitempty"`
	Keys    *Keys         `cbor:",omitempty"`
	// Beat sets how often the node is to send a frame.
	Beat time.Duration `cbor:",omitempty"`
	// Challenge asks for an echo at once, because another process claims to be this node.
	Challenge string         `cbor:",omitempty"`
	Marks     []roster.Mark  `cbor:",omitempty"`
	Watches   *[]watch.Watch `cbor:",omitempty"`
	Assign    *assignment    `cbor:",omitempty"`
	Cancel    []string       `cbor:",omitempty"`
	Drop      []string       `cbor:",omitempty"`
}

// Keys is exactly one key that a node is to use from now on.
type Keys struct{ Certificate, Gossip []byte }

type welcome struct {
	Leader string
	Epoch  uint64
}

type assignment struct {
	Task task.Task
	// NotAfter is the last Stamp at which the task may start.
	NotAfter time.Duration
}

// wire carries frames, each after its length. One goroutine may send while another receives.
type wire[In, Out any] struct {
	conn  net.Conn
	in    *bufio.Reader
	limit uint32
	size  uint32       // of the last frame received
	beat  atomic.Int64 // how often the other end is heard from
}

func newWire[In, Out any](conn net.Conn, limit uint32) *wire[In, Out] {
	w := &wire[In, Out]{conn: conn, limit: limit}
	w.in = bufio.NewReaderSize(impatient{conn, &w.beat}, 1024)
	w.beat.Store(int64(beatEvery))
	return w
}

// impatient fails a read after a silence, however large the frame that is arriving.
type impatient struct {
	net.Conn
	beat *atomic.Int64
}

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(missedBeats * time.Duration(c.beat.Load()))); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (w *wire[In, Out]) send(frames ...Out) error {
	var out []byte
	for _, frame := range frames {
		encoded := core.Encode(frame)
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(encoded))), encoded...)
	}
	_, err := w.conn.Write(out)
	return err
}

func (w *wire[In, Out]) receive() (frame In, err error) {
	var size uint32
	if err := binary.Read(w.in, binary.BigEndian, &size); err != nil {
		return frame, err
	}
	if size > w.limit {
		return frame, fmt.Errorf("link frame of %d bytes is over the limit of %d", size, w.limit)
	}
	w.size = size
	encoded := make([]byte, size)
	if _, err := io.ReadFull(w.in, encoded); err != nil {
		return frame, err
	}
	return core.Decode[In](encoded)
}
