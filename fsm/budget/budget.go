// Package budget bounds the work done for users' expressions: templates, conditions, patterns and recurrences.
// It counts steps and bytes, never time, so that every server gives the same answer.
package budget

import (
	"context"
	"errors"
	"fmt"
)

// Limits on one evaluation.
const (
	Steps = 10_000_000
	// Bytes counts all that an evaluation allocates, whether or not it keeps it.
	Bytes = 64 << 20
	// Depth is how deeply an expression may be nested.
	Depth = 64
)

// shares is how many evaluations may use up their limits before a whole budget is spent. It keeps one runaway
// expression from failing its neighbors, and thousands of them from adding up to hours.
const shares = 4

// checkEvery is how many steps may pass before a cancellation is seen.
const checkEvery = 1024

// ErrExceeded is the cause of every failure that comes from a limit.
var ErrExceeded = errors.New("over budget")

// Budget is what a series of evaluations may still use. It is not safe for concurrent use.
type Budget struct {
	ctx          context.Context
	used, before usage // in all, and before the current evaluation
	checkAt      int
	err          error
}

type usage struct{ steps, bytes int }

// New makes a budget whose evaluations fail once ctx has ended.
func New(ctx context.Context) *Budget { return &Budget{ctx: ctx} }

// Begin starts the next evaluation, and forgets the failure of the last.
func (b *Budget) Begin() { b.before, b.err = b.used, nil }

// Spend counts steps, and reports whether the evaluation may go on.
func (b *Budget) Spend(steps int) bool {
	b.used.steps += steps
	return b.used.steps < b.checkAt || b.check()
}

func (b *Budget) check() bool {
	switch {
	case b.ctx.Err() != nil:
		b.Fail(b.ctx.Err())
	case b.used.steps-b.before.steps > Steps:
		b.used.steps = b.before.steps + Steps // the rest was refused, not done
		b.Fail(fmt.Errorf("%w: it takes more than %d million steps", ErrExceeded, Steps/1_000_000))
	case b.used.steps > shares*Steps:
		b.Fail(fmt.Errorf("%w: with the expressions before it, it takes more than %d million steps",
			ErrExceeded, shares*Steps/1_000_000))
	case b.err == nil:
		b.checkAt = b.used.steps + checkEvery
	}
	return b.err == nil
}

// Allocate counts bytes that are about to be allocated, and reports whether they may be.
func (b *Budget) Allocate(bytes int) bool {
	switch {
	case bytes > Bytes-(b.used.bytes-b.before.bytes):
		b.Fail(fmt.Errorf("%w: it needs more than %d MiB", ErrExceeded, Bytes>>20))
	case bytes > shares*Bytes-b.used.bytes:
		b.Fail(fmt.Errorf("%w: with the expressions before it, it needs more than %d MiB", ErrExceeded,
			shares*Bytes>>20))
	default:
		b.used.bytes += bytes
	}
	return b.err == nil
}

// Fail ends the current evaluation. The first cause is kept.
func (b *Budget) Fail(cause error) {
	if b.err == nil {
		b.err, b.checkAt = cause, 0
	}
}

// Err says why the current evaluation was ended, if it was.
func (b *Budget) Err() error { return b.err }

// Spent reports whether every further evaluation would fail.
func (b *Budget) Spent() bool { return b.used.steps > shares*Steps || b.ctx.Err() != nil }
