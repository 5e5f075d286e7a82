// Package probe makes the network checks of address validation, as a validator or as a site.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"sync"
	"syscall"
	"time"

	"opsmesh/fsm/spec"
	"opsmesh/fsm/task"
)

// atOnce bounds the sockets of one set of checks.
const atOnce = 256

// trouble is a fault of the node's own, which says nothing about the address.
type trouble struct{ error }

// Inbound checks an address from a site.
func Inbound(ctx context.Context, probes task.Probe, report func(task.Report)) task.Result {
	err := origin{}.checkAll(ctx, probes, report)
	switch {
	case err != nil:
		return task.Failure(task.Broken, err.Error())
	case ctx.Err() != nil:
		return task.Failure(task.Canceled, "canceled")
	}
	return task.Result{Success: true, Ending: task.Returned}
}

// origin is where checks are sent from: an address, or wherever the host's routes say if it is the zero address.
type origin struct{ address netip.Addr }

// checkAll reports each check as it ends, and returns the first trouble.
func (o origin) checkAll(ctx context.Context, probes task.Probe, report func(task.Report)) error {
	var checks sync.WaitGroup
	troubles, slots := make([]error, len(probes.Checks)), make(chan struct{}, atOnce)
	for i, probe := range probes.Checks {
		slots <- struct{}{}
		checks.Go(func() {
			defer func() { <-slots }()
			check, err := o.check(ctx, probe, probes.Timeout)
			// A check that was interrupted has found nothing.
			if troubles[i] = err; err == nil && ctx.Err() == nil {
				report(task.Report{Finding: &task.Finding{Check: &check}})
			}
		})
	}
	checks.Wait()
	return cmp.Or(troubles...)
}

func (o origin) check(ctx context.Context, probe spec.Probe, timeout time.Duration) (task.Check, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began := time.Now()
	var note string
	var latency time.Duration
	var err error
	switch probe.Type {
	case spec.CheckHTTP, spec.CheckHTTPS:
		note, err = o.fetch(ctx, probe.Dial)
	case spec.CheckTCP:
		err = o.connect(ctx, probe.Dial, nil)
	case spec.CheckSSH:
		err = o.connect(ctx, probe.Dial, expectSSH)
	case spec.CheckICMP:
		latency, note, err = o.ping(ctx, probe.Dial)
	default:
		err = trouble{fmt.Errorf("this node's version has no %s check", probe.Type)}
	}
	if own := ownTrouble(err); own != nil {
		return task.Check{}, own
	}
	check := task.Check{Type: probe.Type, Target: probe.Target, Success: err == nil, Reason: note}
	if check.LatencyMS = float64(cmp.Or(latency, time.Since(began)).Microseconds()) / 1000; err != nil {
		check.Reason = plain(err, timeout)
	}
	return check, nil
}

func ownTrouble(err error) error {
	if _, own := errors.AsType[trouble](err); own {
		return err
	}
	for _, errno := range []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.EADDRNOTAVAIL} {
		if errors.Is(err, errno) {
			return err
		}
	}
	return nil
}

// plain says what went wrong without repeating the target.
func plain(err error, timeout time.Duration) string {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot resolve " + dns.Name + ": " + dns.Err
	}
	if finding, ok := errors.AsType[fault](err); ok {
		return string(finding)
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Sprintf("no answer within %s", timeout)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if errors.Is(err, io.EOF) {
		return "the connection was closed without an answer"
	}
	return err.Error()
}

// fault is a failed check's reason, already in plain words.
type fault string

func (f fault) Error() string { return string(f) }
