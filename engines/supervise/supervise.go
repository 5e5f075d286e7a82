// Package supervise keeps a fault in one piece of work, ours or a library's, from spreading beyond it.
package supervise

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"strings"
	"time"
)

// Panic is the error of work that panicked.
type Panic struct {
	Value any
	Where string
}

func (p *Panic) Error() string { return fmt.Sprintf("internal error in %s: %v", p.Where, p.Value) }

// Recover runs work, and returns its panic as an error. Goroutines that work starts need their own.
func Recover(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{Value: value, Where: panicSite()}
		}
	}()
	return work()
}

// panicSite names the function that panicked. It must be called by the deferred function that recovered.
func panicSite() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s (%s:%d)", path.Base(frame.Function), path.Base(frame.File), frame.Line)
		}
	}
}

// Within is Recover with a time limit. It returns when the limit passes or ctx ends, even if work ignores its context
// and goes on, so work must change nothing that the caller uses afterwards.
func Within[T any](ctx context.Context, limit time.Duration, work func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, overrun(limit))
	defer cancel()
	var value, none T
	done := make(chan error, 1)
	go func() {
		done <- Recover(func() (err error) {
			value, err = work(ctx)
			return err
		})
	}()
	select {
	case err := <-done:
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

type overrun time.Duration

func (o overrun) Error() string { return fmt.Sprintf("it did not end within %s", time.Duration(o)) }
