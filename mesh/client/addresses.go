package client

import (
	"context"
	"strings"

	"opsmesh/fsm/ipqueue"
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

// FreeAddresses lists the floating IPs of a validation's cloud project that are attached to nothing.
func (c *Client) FreeAddresses(ctx context.Context, validation string) ([]string, error) {
	return call[[]string](ctx, c, get(route("admin", "free-ips"), query("validation", validation)))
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
