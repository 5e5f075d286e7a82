package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"opsmesh/fsm/task"
)

// Hold has this node take an address: it listens for the sites, makes the self-check and then the egress checks,
// and goes on listening until the task is canceled. Success then says that it listened all along.
func Hold(ctx context.Context, hold task.Hold, report func(task.Report)) task.Result {
	address, err := netip.ParseAddr(hold.Address)
	if err != nil {
		return task.Failure(task.Broken, err.Error())
	}
	o := origin{address}
	listeners, err := o.listen(ctx, hold.Listen)
	defer func() {
		for _, listener := range listeners {
			_ = listener.Close()
		}
	}()
	if err == nil {
		err = o.checkFromWithin(ctx, hold, report)
	}
	if err != nil {
		return task.Failure(task.Broken, err.Error())
	}
	<-ctx.Done()
	return task.Result{Success: true, Ending: task.Canceled}
}

func (o origin) checkFromWithin(ctx context.Context, hold task.Hold, report func(task.Report)) error {
	result, err := o.selfCheck(ctx, hold.Echoes, hold.Egress.Timeout)
	if err != nil || ctx.Err() != nil {
		return err
	}
	if report(task.Report{Finding: &task.Finding{SelfCheck: &result}}); !result.Success {
		return nil
	}
	return o.checkAll(ctx, hold.Egress, report)
}

// listen first binds any port, so that nothing is sent for an address that is not this host's.
func (o origin) listen(ctx context.Context, ports []int) (listeners []net.Listener, err error) {
	for _, port := range append([]int{0}, ports...) {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(o.address, uint16(port)).String())
		switch {
		case errors.Is(err, syscall.EADDRNOTAVAIL):
			return listeners, fmt.Errorf("mock mode needs an address that the validator owns, and %s is not one", o.address)
		case errors.Is(err, syscall.EADDRINUSE): // another program answers there
		case err != nil:
			return listeners, fmt.Errorf("cannot listen for the sites: %w", err)
		case port == 0:
			_ = listener.Close()
		default:
			listeners = append(listeners, listener)
			go answer(listener)
		}
	}
	return listeners, nil
}

func answer(listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		_ = conn.Close()
	}
}

// selfCheck asks all echoes at once. One that sees the address settles it, since echoes do fail and lie.
func (o origin) selfCheck(ctx context.Context, echoes []string, timeout time.Duration) (task.SelfCheck, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type sighting struct {
		echo string
		seen netip.Addr
		err  error
	}
	sightings := make(chan sighting, len(echoes))
	for _, echo := range echoes {
		go func() {
			seen, err := o.askEcho(ctx, echo)
			sightings <- sighting{echo, seen, err}
		}()
	}
	var result task.SelfCheck
	var silent []string
	for range echoes {
		switch s := <-sightings; {
		case s.seen == o.address:
			return task.SelfCheck{Success: true, Detected: s.seen.String()}, nil
		case ownTrouble(s.err) != nil:
			return result, s.err
		case s.err != nil:
			silent = append(silent, s.echo+": "+plain(s.err, timeout))
		default:
			result = task.SelfCheck{Detected: s.seen.String(), Reason: fmt.Sprintf("%s saw the address %s, not %s", s.echo, s.seen, o.address)}
		}
	}
	if result.Detected == "" {
		result.Reason = strings.Join(silent, "; ")
	}
	return result, nil
}

// askEcho reads the answer strictly: an address somewhere in an error page is no sighting.
func (o origin) askEcho(ctx context.Context, url string) (netip.Addr, error) {
	status, body, err := o.get(ctx, url)
	if err != nil {
		return netip.Addr{}, err
	}
	if status != http.StatusOK {
		return netip.Addr{}, fault(fmt.Sprintf("HTTP %d", status))
	}
	var document struct{ IP, Origin string }
	text := strings.TrimSpace(string(body))
	if json.Unmarshal(body, &document) == nil {
		text = cmp.Or(document.IP, document.Origin)
	}
	seen, err := netip.ParseAddr(text)
	if err != nil {
		return seen, fault(fmt.Sprintf("the answer is not an address: %.40q", body))
	}
	return seen.Unmap(), nil
}
