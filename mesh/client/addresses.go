package client

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"opsmesh/fsm/event"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec"
	"opsmesh/mesh/schema"
)

// ValidationStatus counts the addresses.
func (c *Client) ValidationStatus(ctx context.Context) (schema.ValidationStatus, error) {
	return call[schema.ValidationStatus](ctx, c, get(route("admin", "status"), nil))
}

// AddAddresses queues addresses.
func (c *Client) AddAddresses(ctx context.Context, addition ipqueue.Addition) (ipqueue.Receipt, error) {
	return call[ipqueue.Receipt](ctx, c, post(route("admin", "ips"), addition))
}

// ListAddresses lists addresses in numeric order.
func (c *Client) ListAddresses(ctx context.Context, filter ipqueue.Filter, page Page) ([]ipqueue.Address, error) {
	parameters := page.query("address", strings.Join(filter.Addresses, ","), "state", string(filter.State), "result", string(filter.Result))
	return call[[]ipqueue.Address](ctx, c, get(route("admin", "ips"), parameters))
}

// Address reads an address and its checks.
func (c *Client) Address(ctx context.Context, address string) (ipqueue.Address, error) {
	return call[ipqueue.Address](ctx, c, get(route("admin", "ips", address), nil))
}

// AddressHistory lists an address's ended attempts, newest first. One whose state is queued was tried again.
func (c *Client) AddressHistory(ctx context.Context, address string) ([]ipqueue.Address, error) {
	return call[[]ipqueue.Address](ctx, c, get(route("admin", "ips", address, "history"), nil))
}

// RecheckAddresses queues the finished addresses that the filter selects again.
func (c *Client) RecheckAddresses(ctx context.Context, filter ipqueue.Filter) (ipqueue.Receipt, error) {
	return call[ipqueue.Receipt](ctx, c, post(route("admin", "recheck"), filter))
}

// CancelAddresses takes unfinished addresses out of validation.
func (c *Client) CancelAddresses(ctx context.Context, filter ipqueue.Filter) (ipqueue.Receipt, error) {
	return call[ipqueue.Receipt](ctx, c, post(route("admin", "cancel"), filter))
}

// PauseQueue pauses or resumes one validation's queue, or all if validation is empty.
func (c *Client) PauseQueue(ctx context.Context, validation string, paused bool) ([]ipqueue.QueueStatus, error) {
	verb := "resume"
	if paused {
		verb = "pause"
	}
	return call[[]ipqueue.QueueStatus](ctx, c, action(route("admin", verb), query("validation", validation)))
}

// Progress is told how a validation goes. Each field is required.
type Progress struct {
	// Finished is called for each address, with how many there are in all.
	Finished func(address ipqueue.Summary, total int)
	// Queue is called when a queue is found paused, or pauses or resumes.
	Queue func(ipqueue.QueueStatus)
}

// Validate queues addresses, and returns them in numeric order once all have finished.
func (c *Client) Validate(ctx context.Context, addition ipqueue.Addition, progress Progress) ([]ipqueue.Address, error) {
	addresses, err := spec.ExpandAddresses(addition.Addresses)
	if err != nil {
		return nil, err
	}
	finished := make(map[string]bool, len(addresses))
	for _, address := range addresses {
		finished[address.String()] = false
	}
	receipt, seq, err := positioned[ipqueue.Receipt](ctx, c, post(route("admin", "ips"), addition))
	if err != nil {
		return nil, err
	}
	if receipt.Queue.Paused {
		progress.Queue(receipt.Queue)
	}
	left := len(addresses)
	err = c.follow(ctx, "mesh/[iv]*", seq, func(e event.Event) error {
		var queue ipqueue.QueueStatus
		if strings.HasPrefix(e.Tag, ipqueue.QueueTag(receipt.Queue.Validation)) && json.Unmarshal(e.Data, &queue) == nil {
			progress.Queue(queue)
		}
		var a ipqueue.Summary
		if !ipqueue.State(e.Tag[strings.LastIndex(e.Tag, "/")+1:]).Final() {
			return nil
		}
		if err := json.Unmarshal(e.Data, &a); err != nil {
			return err
		}
		if done, ours := finished[a.Address]; ours && !done {
			finished[a.Address], left = true, left-1
			progress.Finished(a, len(addresses))
		}
		if left == 0 {
			return ErrStop
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.addressesAmong(ctx, addresses)
}

// addressesAmong asks for the span of the addresses, since a list of them all may not fit in a URL.
func (c *Client) addressesAmong(ctx context.Context, wanted []netip.Addr) ([]ipqueue.Address, error) {
	slices.SortFunc(wanted, netip.Addr.Compare)
	var filter ipqueue.Filter
	if first, last := wanted[0], wanted[len(wanted)-1]; first.Is4() == last.Is4() {
		filter.Addresses = []string{first.String() + "-" + last.String()}
	}
	addresses, err := persist(ctx, func() ([]ipqueue.Address, error) { return c.ListAddresses(ctx, filter, Page{}) })
	return slices.DeleteFunc(addresses, func(a ipqueue.Address) bool {
		ip, _ := netip.ParseAddr(a.Address) // stored addresses are valid
		_, found := slices.BinarySearchFunc(wanted, ip, netip.Addr.Compare)
		return !found
	}), err
}
