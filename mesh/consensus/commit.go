package consensus

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/mesh/replica"
)

const (
	// Small commands share one lane, since what they cost is the entry and not their bytes. Those of bulkBytes or more
	// have lanes of their own, so that the leader syncs one entry while its followers sync the one before.
	bulkLanes = 2
	bulkBytes = 16 << 10
)

var (
	// errNotProposed means that the command certainly has no effect.
	errNotProposed = errors.New("not proposed")
	// errInDoubt means that the command may yet be committed.
	errInDoubt = errors.New("outcome unknown")
)

type proposal struct {
	command fsm.Command
	outcome fsm.Outcome
	err     error
	done    chan struct{}
	// claimed is set by whichever comes first: a lane that takes the proposal, or its sender who withdraws it.
	claimed atomic.Bool
}

// propose commits a command in this term.
func (o *office) propose(ctx context.Context, command fsm.Command) (fsm.Outcome, error) {
	if err := replica.Read(o.replica, func(s *fsm.State) error { return s.Admits(command) }); err != nil {
		return fsm.Outcome{Refusal: core.AsRefusal(err, core.Invalid)}, nil
	}
	if len(command.Body) > fsm.ChunkSize {
		return o.proposeLarge(command)
	}
	return o.await(ctx, o.enqueue(command))
}

// proposeLarge ignores a caller who gives up, since staged chunks would stay until the next term.
func (o *office) proposeLarge(command fsm.Command) (fsm.Outcome, error) {
	parts := fsm.Split(command, rand.Text())
	staged := make([]*proposal, len(parts)-1)
	for i := range staged {
		staged[i] = o.enqueue(parts[i])
	}
	for _, chunk := range staged {
		_, _ = o.await(o.ctx, chunk) // the final command finds out whether all arrived
	}
	outcome, err := o.await(o.ctx, o.enqueue(parts[len(staged)]))
	if err == nil && outcome.Refusal != nil && outcome.Refusal.Code == core.Unavailable {
		err = errNotProposed
	}
	return outcome, err
}

func (o *office) enqueue(command fsm.Command) *proposal {
	p := &proposal{command: command, done: make(chan struct{})}
	queue := o.small
	if len(command.Body) >= bulkBytes {
		queue = o.bulk
	}
	select {
	case queue <- p:
	case <-o.ctx.Done():
	}
	return p
}

func (o *office) await(ctx context.Context, p *proposal) (fsm.Outcome, error) {
	select {
	case <-p.done:
		return p.outcome, p.err
	case <-ctx.Done():
	case <-o.ctx.Done():
	}
	if !p.claimed.Swap(true) {
		return fsm.Outcome{}, errNotProposed
	}
	if o.ctx.Err() == nil {
		return fsm.Outcome{}, errInDoubt
	}
	<-p.done // Raft answers at once when a term has ended
	return p.outcome, p.err
}

// commit is group commit: whatever waited while the last entry was being synced goes into the next.
func (c *Consensus) commit(o *office, queue <-chan *proposal) {
	var expected crowd
	for {
		var batch []*proposal
		select {
		case first := <-queue:
			batch = expected.gather(first, queue)
		case <-o.ctx.Done():
			return
		}
		if batch = slices.DeleteFunc(batch, func(p *proposal) bool { return p.claimed.Swap(true) }); len(batch) == 0 {
			continue
		}
		o.inFlight.Add(1)
		began := time.Now()
		outcomes, err := c.append(o, batch)
		expected = expect(len(batch)+len(queue), time.Since(began))
		o.inFlight.Add(-1)
		for i, p := range batch {
			if p.err = err; err == nil {
				p.outcome = outcomes[i]
			}
			close(p.done)
		}
		replica.Nudge(o.announce)
	}
}

func (c *Consensus) append(o *office, batch []*proposal) ([]fsm.Outcome, error) {
	// An entry written without a quorum could still commit later, long after its sender was told of the failure.
	if !c.quorumInReach() {
		return nil, errNotProposed
	}
	entry := fsm.Entry{Format: fsm.Format, Time: c.meshTime().UTC(), Commands: make([]fsm.Command, len(batch))}
	for i, p := range batch {
		entry.Commands[i] = p.command
	}
	future := c.raft.Apply(core.Encode(entry), 0)
	if err := c.settle(future); errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		return nil, errNotProposed
	} else if err != nil {
		return nil, errInDoubt
	}
	result := future.Response().(applied)
	if len(result.outcomes) != len(batch) {
		return nil, errInDoubt
	}
	if last := o.committed.Load(); last == nil || last.index < result.index {
		o.committed.Store(&applied{index: result.index, term: result.term})
	}
	return result.outcomes, nil
}

// settle waits for a future. Raft leaves some unanswered when it shuts down.
func (c *Consensus) settle(future raft.Future) error {
	settled := make(chan error, 1)
	go func() { settled <- future.Error() }()
	select {
	case err := <-settled:
		return err
	case <-c.life.Done():
		return raft.ErrRaftShutdown
	}
}

func (c *Consensus) quorumInReach() bool {
	voters, down := c.Voters(), 0
	for _, id := range voters {
		if id != string(c.self) && c.transport.isDown(raft.ServerID(id)) {
			down++
		}
	}
	return 2*down < len(voters)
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
