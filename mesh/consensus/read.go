package consensus

import (
	"context"
	"fmt"

	"github.com/hashicorp/raft"

	"opsmesh/fsm/core"
	"opsmesh/mesh/replica"
)

// Sync waits until this server's replica holds every change that was acknowledged before the call.
func (c *Consensus) Sync(ctx context.Context) error {
	var point replica.Fingerprint
	_, err := c.throughLeader(ctx, func(ctx context.Context, o *office, u *upstream) (err error) {
		if o != nil {
			point, err = c.confirm(o)
			return err
		}
		reply, err := u.call(ctx, "Confirm", true)
		point = reply.Point
		return err
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if !c.config.Replica.Await(ctx, replica.TopicApplied, func() bool { return c.config.Replica.Applied() >= point.Index }) {
		return core.Refuse(core.Unavailable, "server %s is still catching up with the leader", c.config.Credentials.Who.Name)
	}
	if c.config.Replica.Contradicts(point) {
		err = fmt.Errorf("this server's state differs from the leader's at log entry %d: remove it, and join it again with an empty data folder", point.Index)
		c.config.Fail(err)
	}
	return err
}

// confirm returns the point that a read must wait for, once a quorum has confirmed that this server still leads.
func (c *Consensus) confirm(o *office) (replica.Fingerprint, error) {
	point := c.config.Replica.Fingerprint()
	var proof raft.Future
	if len(c.Voters()) == len(c.members()) {
		proof = c.raft.VerifyLeader()
	} else {
		proof = c.raft.Barrier(0) // VerifyLeader would count the servers that do not vote
	}
	// The term may have ended, and another of this server's begun, since the point was read.
	if c.settle(proof) != nil || c.raft.CurrentTerm() != o.committed.Load().term {
		return point, errNotProposed
	}
	return point, nil
}
