// Package probe makes the network checks of address validation, as a validator or as a site.
package probe

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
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

// Inbound checks an address from a site. Given echoes instead, it reports what they see of this node.
func Inbound(ctx context.Context, probes task.Probe, report func(task.Report)) task.Result {
	o := origin{resolver: resolverAt(probes.Nameserver)}
	var err error
	if len(probes.Echoes) > 0 {
		err = o.control(ctx, probes, report)
	} else {
		err = o.checkAll(ctx, probes, report)
	}
	switch {
	case ctx.Err() != nil:
		return task.Failure(task.Canceled, "canceled")
	case err != nil:
		return task.Failure(task.Broken, err.Error())
	}
	return task.Result{Success: true, Ending: task.Returned}
}

// origin is where checks are sent from.
type origin struct {
	// address is the zero address to leave the choice to the host's routes, or an unspecified one to fix the family.
	address  netip.Addr
	resolver *net.Resolver
	roots    *x509.CertPool // nil for the system's
}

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
	case spec.CheckReverseDNS:
		note, err = o.reverseDNS(ctx, probe.Dial)
	case spec.CheckDNSBL:
		err = o.blockList(ctx, probe.Dial, probe.Target)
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

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

// plain says what went wrong without repeating the target.
func plain(err error, timeout time.Duration) string {
	if finding, ok := errors.AsType[fault](err); ok {
		return string(finding)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot resolve " + dns.Name + ": " + dns.Err
	}
	if timedOut(err) {
		return fmt.Sprintf("no answer within %s", timeout)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the other end closed the connection"
	}
	return err.Error()
}

// fault is a failed check's reason, already in plain words.
type fault string

func (f fault) Error() string { return string(f) }
