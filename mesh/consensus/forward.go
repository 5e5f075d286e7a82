package consensus

import (
	"context"
	"errors"
	"net/rpc"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"opsmesh/fsm"
	"opsmesh/fsm/roster"
	"opsmesh/mesh/port"
	"opsmesh/mesh/replica"
)

const (
	redialAfter = 10 * time.Millisecond
	// campaignStagger keeps the survivors of a dead leader from splitting the vote.
	campaignStagger = 60 * time.Millisecond
)

// Forwarded is the leader's answer to a follower.
type Forwarded struct {
	Outcome     fsm.Outcome
	Point       replica.Fingerprint
	NotProposed bool
}

// leaderService is what followers call.
type leaderService struct {
	consensus *Consensus
	office    *office
}

// Propose commits a command.
func (s leaderService) Propose(command fsm.Command, reply *Forwarded) (err error) {
	reply.Outcome, err = s.office.propose(s.office.ctx, command)
	if reply.NotProposed = errors.Is(err, errNotProposed); reply.NotProposed {
		return nil
	}
	return err
}

// Confirm gives the point that a current read must wait for.
func (s leaderService) Confirm(_ bool, reply *Forwarded) (err error) {
	reply.Point, err = s.consensus.confirm(s.office)
	return err
}

// ServeForward takes a follower's connection, for as long as this server leads.
func (c *Consensus) ServeForward(ctx context.Context, raw *port.Conn) {
	defer raw.Close()
	conn, who, ok := c.dialer.accept(ctx, raw)
	if !ok {
		return
	}
	// A follower hears of the new leader a moment before that has taken office.
	c.config.Replica.Await(ctx, TopicLeader, func() bool { return c.office.Load() != nil || c.Leader() != string(c.self) })
	o := c.office.Load()
	if o == nil {
		return
	}
	_, err := replica.Lookup(c.config.Replica, func(s *fsm.State) (roster.Node, error) { return s.Nodes.Authenticate(who) })
	server := rpc.NewServer()
	if err != nil || server.RegisterName("Leader", leaderService{consensus: c, office: o}) != nil {
		return
	}
	served := watched(o.ctx, conn)
	// The follower's death shows here long before a heartbeat fails.
	context.AfterFunc(served.ended, func() { c.transport.markDown(raft.ServerID(who.ID)) })
	server.ServeConn(served)
}

// upstream is a follower's connection to its leader.
type upstream struct{ client *rpc.Client }

func (u *upstream) call(ctx context.Context, method string, argument any) (Forwarded, error) {
	var reply Forwarded
	select {
	case call := <-u.client.Go("Leader."+method, argument, &reply, make(chan *rpc.Call, 1)).Done:
		if call.Error != nil {
			return Forwarded{}, errInDoubt
		}
		if reply.NotProposed {
			return Forwarded{}, errNotProposed
		}
		return reply, nil
	case <-ctx.Done():
		return Forwarded{}, errInDoubt
	}
}

// follow keeps a connection to whichever other server leads.
func (c *Consensus) follow() {
	for c.life.Err() == nil {
		leader := c.Leader()
		ctx, cancel := context.WithCancel(c.life)
		if leader != "" && leader != string(c.self) {
			c.workers.Go(func() { c.followLeader(ctx, raft.ServerID(leader)) })
		}
		c.config.Replica.Await(c.life, TopicLeader, func() bool { return c.Leader() != leader })
		cancel()
	}
}

func (c *Consensus) followLeader(ctx context.Context, leader raft.ServerID) {
	wait, reached := redialAfter, false
	for {
		conn, err := c.dialer.dial(ctx, leader, port.Forward)
		if err == nil {
			reached = true
			c.stayConnected(watched(ctx, conn))
		} else if reached && errors.Is(err, syscall.ECONNREFUSED) {
			reached = false
			c.replaceDead(ctx, leader)
		}
		if !port.Pause(ctx, wait) {
			return
		}
		if wait = min(2*wait, time.Second); err == nil {
			wait = redialAfter
		}
	}
}

func (c *Consensus) stayConnected(conn *watchedConn) {
	connected := &upstream{client: rpc.NewClient(conn)}
	c.upstream.Store(connected)
	c.config.Replica.Touch(TopicLeader)
	<-conn.ended.Done()
	c.leaderSeen.Store(new(time.Now()))
	c.upstream.CompareAndSwap(connected, nil)
}

// replaceDead calls an election without waiting for the timeout, since the leader's port has closed. It stands
// back if Raft hears from a leader, or votes for another server, in the meantime.
func (c *Consensus) replaceDead(ctx context.Context, leader raft.ServerID) {
	survivors := slices.DeleteFunc(c.Voters(), func(id string) bool { return id == string(leader) })
	rank, heard := slices.Index(survivors, string(c.self)), c.raft.LastContact()
	if rank < 0 {
		return
	}
	// Another's request for a vote ends ctx even when it is refused, and then this server is the better candidate.
	if port.Pause(c.life, time.Duration(rank)*campaignStagger) && c.raft.LastContact().Equal(heard) && (ctx.Err() == nil || c.Leader() == "") {
		c.config.Log.Warn("the leader's process is gone: calling an election")
		c.transport.campaign()
	}
}
