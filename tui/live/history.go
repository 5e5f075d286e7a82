package live

import (
	"cmp"
	"context"

	"opsmesh/fsm/event"
	"opsmesh/mesh/client"
)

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
