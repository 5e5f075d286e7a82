package consensus

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"
)

// quorumCheck confirms a leadership for reads, by heartbeats that were sent after the read began. Raft's VerifyLeader
// also counts answers to earlier messages, which say nothing about the present once they have been delayed.
// Each peer has one heartbeat in flight, and the reads that begin meanwhile share the next.
type quorumCheck struct {
	mu      sync.Mutex
	reads   uint64 // begun so far
	peers   map[string]*peerCheck
	changed chan struct{} // closed at the next answer
}

type peerCheck struct {
	sending bool
	// confirmed is how many reads had begun when the last heartbeat that the peer accepted was sent.
	confirmed uint64
}

// await reports whether enough of the peers accept a heartbeat before ctx ends.
func (q *quorumCheck) await(ctx context.Context, peers []string, needed int, heartbeat func(raft.ServerID) bool) bool {
	read := q.begin(peers, heartbeat)
	for {
		confirmed, changed := q.count(peers, read)
		if confirmed >= needed {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (q *quorumCheck) begin(peers []string, heartbeat func(raft.ServerID) bool) (read uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.peers == nil {
		q.peers, q.changed = map[string]*peerCheck{}, make(chan struct{})
	}
	q.reads++
	for _, id := range peers {
		if q.peers[id] == nil {
			q.peers[id] = &peerCheck{}
		}
		if peer := q.peers[id]; !peer.sending {
			peer.sending = true
			go q.send(peer, func() bool { return heartbeat(raft.ServerID(id)) })
		}
	}
	return q.reads
}

func (q *quorumCheck) send(peer *peerCheck, heartbeat func() bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for peer.confirmed < q.reads {
		reads := q.reads
		q.mu.Unlock()
		accepted := heartbeat()
		q.mu.Lock()
		if !accepted {
			break // the peer knows of a later term, and Raft will soon
		}
		peer.confirmed = reads
		close(q.changed)
		q.changed = make(chan struct{})
	}
	peer.sending = false
}

func (q *quorumCheck) count(peers []string, read uint64) (confirmed int, changed <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, id := range peers {
		if q.peers[id].confirmed >= read {
			confirmed++
		}
	}
	return confirmed, q.changed
}
