package retention

import (
	"opsmesh/fsm/core"
	"opsmesh/fsm/cursor"
	"opsmesh/fsm/event"
	"opsmesh/mesh/store"
)

// maxSetAside bounds what one cut copies for readers, give or take a segment for each.
const maxSetAside = 4 << 20

// Reader is a cursor, with the tags that it wants.
type Reader struct {
	cursor.Cursor
	Wants func(tag string) bool
}

// backlog gathers what one reader still wants of a cut.
type backlog struct {
	Reader
	gathered cursor.Backlog
	room     int64
}

// SetAside finds what the readers have yet to read of the events from one floor up to the next, so that a flood of
// other tags costs them nothing. Each has room for an equal share of EventBytes. If there is too much for one command,
// it returns a lower floor.
func (p Policy) SetAside(s *store.Store, from, to core.Floor, readers []Reader) (core.Floor, []cursor.Backlog, error) {
	var behind []*backlog
	for _, reader := range readers {
		if reader.Seq+1 < to.Seq {
			room := p.EventBytes/int64(len(readers)) - s.Size(cursor.Unread(reader.Name))
			behind = append(behind, &backlog{Reader: reader, gathered: cursor.Backlog{Cursor: reader.Name}, room: room})
		}
	}
	if len(behind) == 0 || to.Seq <= from.Seq {
		return to, nil, nil
	}
	var header event.Header
	copied, pages := 0, store.Range{After: core.NumberKey(from.Seq - 1)}
	err := s.Scan(core.Events, pages, func(_ string, page []byte) (bool, error) {
		for segment, err := range event.Page(page).Segments() {
			if err != nil || segment.First >= to.Seq {
				return false, err
			}
			if segment.Last < from.Seq {
				continue
			}
			if err := header.Read(segment.Block); err != nil {
				return false, err
			}
			for _, b := range behind {
				size, err := b.take(&segment, &header)
				if err != nil {
					return false, err
				}
				copied += size
			}
			if copied >= maxSetAside {
				to = core.Floor{Seq: segment.Last + 1, Removed: segment.Time}
			}
		}
		return true, nil
	})
	var backlogs []cursor.Backlog
	for _, b := range behind {
		if b.gathered.Last > 0 || b.gathered.Missed.Events > 0 {
			backlogs = append(backlogs, b.gathered)
		}
	}
	return to, backlogs, err
}

// take copies a segment that the reader wants, if there is room for it, and returns how much that took.
func (b *backlog) take(segment *event.Segment, header *event.Header) (int, error) {
	wanted, err := b.wanted(segment, header)
	size := segment.Size()
	switch {
	case err != nil || wanted.Events == 0:
		return 0, err
	case int64(size) > b.room:
		b.gathered.Missed.Add(wanted)
		return 0, nil
	}
	b.gathered.Page, b.gathered.Last = b.gathered.Page.Append(segment), segment.Last
	b.room -= int64(size)
	return size, nil
}

// wanted counts the events of a segment that the reader wants and has not read.
func (b *backlog) wanted(segment *event.Segment, header *event.Header) (wanted cursor.Missed, err error) {
	if segment.Last <= b.Seq {
		return wanted, nil
	}
	tags := map[int]bool{}
	for i, tag := range header.Tags {
		if b.Wants(string(tag)) {
			tags[i] = true
		}
	}
	if len(tags) == 0 {
		return wanted, nil
	}
	entries, err := header.Entries(nil)
	seq := segment.First - 1
	for i, entry := range entries {
		if segment.Duplicates.Has(i) {
			continue
		}
		seq++
		if seq > b.Seq && tags[entry.Tag] {
			wanted.Add(cursor.Missed{Events: 1, From: seq, To: seq})
		}
	}
	return wanted, err
}
