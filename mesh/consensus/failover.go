package consensus

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"opsmesh/mesh/port"
)

// A leader whose process has died is replaced without waiting for the election timeout. Such an election skips the
// pre-vote and deposes whoever leads, so it needs more than a refused connection, which a firewall or an old address
// can cause: a majority of the voters must have seen all of the leader's own connections close.

const (
	// campaignStagger keeps the survivors of a dead leader from splitting the vote.
	campaignStagger = 60 * time.Millisecond
	pollAgainAfter  = 5 * time.Millisecond
)

// callers counts the open Raft connections from each server.
type callers struct {
	mu   sync.Mutex
	open map[raft.ServerID]int
}

func (c *callers) track(ctx context.Context, id raft.ServerID, conn net.Conn) net.Conn {
	c.add(id, 1)
	tracked := watched(ctx, conn)
	context.AfterFunc(tracked.ended, func() { c.add(id, -1) })
	return tracked
}

func (c *callers) add(id raft.ServerID, change int) (open int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[raft.ServerID]int{}
	}
	c.open[id] += change
	return c.open[id]
}

// leaderGone reports whether no leader has a connection open to this server.
func (c *Consensus) leaderGone() bool {
	leader := raft.ServerID(c.Leader())
	return leader != c.self && c.callers.add(leader, 0) == 0
}

// replaceDead is called when the leader's port has refused a connection. It stands back if Raft hears from another
// leader, or votes for another server, in the meantime.
func (c *Consensus) replaceDead(leader raft.ServerID) {
	voters := c.Voters()
	survivors := slices.DeleteFunc(slices.Clone(voters), func(id string) bool { return id == string(leader) })
	rank, heard := slices.Index(survivors, string(c.self)), c.raft.LastContact()
	if rank < 0 {
		return
	}
	// The dead leader's last message may still be in Raft's queue, so contact counts only once Raft has let go of it.
	// Another's request for a vote makes it do so even when it is refused, and then this is the better candidate.
	leaderless := func() bool {
		known := raft.ServerID(c.Leader())
		return known == leader || (known == "" && c.raft.LastContact().Equal(heard))
	}
	others := slices.Delete(survivors, rank, rank+1)
	polling, cancel := context.WithTimeout(c.life, electionTimeout)
	defer cancel()
	turn := time.Duration(rank) * campaignStagger
	for wait := turn; port.Pause(polling, wait) && leaderless(); wait = pollAgainAfter {
		if c.leaderGone() && c.transport.poll(polling, others, len(voters)/2) && leaderless() {
			c.config.Log.Warn("the leader's process is gone: calling an election")
			c.transport.campaign()
			return
		}
	}
}

// poll reports whether enough of the peers find the leader gone. It travels as a pre-vote for no term, which never
// reaches their Raft.
func (t *transport) poll(ctx context.Context, peers []string, needed int) bool {
	answers := make(chan bool, len(peers))
	for _, id := range peers {
		go func() {
			var answer raft.RequestPreVoteResponse
			question := &raft.RequestPreVoteRequest{RPCHeader: t.header()}
			err := t.RequestPreVote(raft.ServerID(id), raft.ServerAddress(id), question, &answer)
			answers <- err == nil && answer.Granted
		}()
	}
	for waiting := len(peers); needed > 0 && waiting >= needed; waiting-- {
		select {
		case gone := <-answers:
			if gone {
				needed--
			}
		case <-ctx.Done():
			return false
		}
	}
	return needed <= 0
}

func isPoll(rpc raft.RPC) bool {
	request, ok := rpc.Command.(*raft.RequestPreVoteRequest)
	return ok && request.Term == 0
}
