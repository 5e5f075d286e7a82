package live

import (
	"cmp"
	"context"
	"slices"

	"opsmesh/fsm/event"
	"opsmesh/mesh/client"
)

// The bounds of a window, and of one page of history.
const (
	windowEvents, windowBytes = 20_000, 32 << 20
	pageEvents, pageBytes     = 500, 4 << 20
)

// Window holds every wanted event from number First up to, but without, Next. It is bounded in count and in bytes.
type Window struct {
	Events      []*event.Event
	First, Next uint64

	bytes int
}

// WindowAt is the empty window just before an event.
func WindowAt(seq uint64) Window { return Window{First: seq, Next: seq} }

func sizeOf(e *event.Event) int { return len(e.Data) + len(e.Tag) + len(e.ID) }

// Append adds a newer event, and lets the oldest go.
func (w *Window) Append(e *event.Event) { w.push(e, windowEvents, windowBytes) }

func (w *Window) push(e *event.Event, maxEvents, maxBytes int) {
	w.Events, w.Next, w.bytes = append(w.Events, e), e.Seq+1, w.bytes+sizeOf(e)
	for len(w.Events) > maxEvents || w.bytes > maxBytes {
		w.First, w.bytes = w.Events[0].Seq+1, w.bytes-sizeOf(w.Events[0])
		w.Events[0], w.Events = nil, w.Events[1:]
	}
}

// Prepend adds the page that comes just before, and lets the newest events go.
func (w *Window) Prepend(page Window) {
	w.Events, w.First, w.bytes = slices.Concat(page.Events, w.Events), page.First, w.bytes+page.bytes
	for last := len(w.Events) - 1; last >= windowEvents || w.bytes > windowBytes; last-- {
		w.Next, w.bytes = w.Events[last].Seq, w.bytes-sizeOf(w.Events[last])
		w.Events[last], w.Events = nil, w.Events[:last]
	}
}

// Full reports whether one more page might not fit.
func (w *Window) Full() bool {
	return len(w.Events) > windowEvents-pageEvents || w.bytes > windowBytes-pageBytes
}

// Index gives the position of the first event with at least this number.
func (w *Window) Index(seq uint64) int {
	i, _ := slices.BinarySearchFunc(w.Events, seq, func(e *event.Event, seq uint64) int { return cmp.Compare(e.Seq, seq) })
	return i
}

// From gives the events with at least this number.
func (w *Window) From(seq uint64) []*event.Event { return w.Events[w.Index(seq):] }

// History reads stored events that match a tag glob and, if it is set, Keep.
type History struct {
	Mesh *client.Client
	Tag  string
	Keep func(*event.Event) bool
	// Limit is the size of a page. Zero means the usual.
	Limit int
}

func (h History) read(ctx context.Context, from, end uint64, visit func(*event.Event) (more bool)) error {
	return h.Mesh.TailEvents(ctx, client.Tail{Tag: h.Tag, From: from, NoFollow: true}, func(e event.Event) error {
		if e.Seq >= end || ((h.Keep == nil || h.Keep(&e)) && !visit(&e)) {
			return client.ErrStop
		}
		return nil
	})
}

// Before reads the page that ends just before an event. Only at the start of history is it empty.
func (h History) Before(ctx context.Context, end uint64) (Window, error) {
	status, err := h.Mesh.Status(ctx)
	page, limit, oldest := WindowAt(end), cmp.Or(h.Limit, pageEvents), max(1, status.FirstSeq)
	// The bus is read forwards only, so ever longer stretches are tried.
	for stretch := uint64(pageEvents); err == nil && page.First > oldest && len(page.Events) == 0; stretch *= 4 {
		until := page.First
		page = WindowAt(until - min(stretch, until-oldest))
		err = h.read(ctx, page.First, until, func(e *event.Event) bool {
			page.push(e, limit, pageBytes)
			return true
		})
	}
	page.Next = end
	return page, err
}

// After reads the page that starts at an event, and goes no further than end.
func (h History) After(ctx context.Context, first, end uint64) (Window, error) {
	page, full := WindowAt(first), false
	err := h.read(ctx, first, end, func(e *event.Event) bool {
		page.Append(e)
		full = len(page.Events) >= cmp.Or(h.Limit, pageEvents) || page.bytes >= pageBytes
		return !full
	})
	if !full {
		page.Next = end
	}
	return page, err
}
