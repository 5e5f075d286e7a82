package consensus

import "time"

const (
	entryBytes = 512 << 10
	// Fewer senders than minCrowd are never kept waiting for each other, and more for no longer than maxLinger.
	minCrowd  = 8
	maxLinger = 4 * time.Millisecond
)

// crowd is the senders that a lane expects for its next entry. Those just answered are likely to send again at once,
// and without a wait for them they would take turns with the rest, at twice the syncs.
type crowd struct {
	size  int
	until time.Time
}

// expect waits for a crowd no longer than the entry that this saves would take.
func expect(size int, entryTook time.Duration) crowd {
	if size < minCrowd {
		return crowd{}
	}
	return crowd{size: size, until: time.Now().Add(min(entryTook, maxLinger))}
}

// gather fills an entry from the queue, which bulk lanes share.
func (c crowd) gather(first *proposal, queue <-chan *proposal) []*proposal {
	batch := append(make([]*proposal, 0, c.size+1), first)
	var late <-chan time.Time
	if c.size > 0 {
		late = time.After(time.Until(c.until))
	}
	for size := len(first.command.Body); size < entryBytes; {
		var next *proposal
		select {
		case next = <-queue:
		default:
			if len(batch) >= c.size {
				return batch
			}
			select {
			case next = <-queue:
			case <-late:
				return batch
			}
		}
		batch, size = append(batch, next), size+len(next.command.Body)+128
	}
	return batch
}
