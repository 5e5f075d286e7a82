package consensus

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/mesh/replica"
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
