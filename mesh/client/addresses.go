package client

import (
	"context"
	"strings"

	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/ipqueue/survey"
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
	return call[[]ipqueue.Address](ctx, c, get(route("admin", "ips"), page.query(filtered(filter)...)))
}

// filtered gives a filter's parameters, and more.
func filtered(f ipqueue.Filter, more ...string) []string {
	return append(more, "address", strings.Join(f.Addresses, ","), "state", string(f.State), "result", string(f.Result),
		"cause", f.Cause)
}

// AddressChanges lists the verdicts that have changed since a time, a duration ago or, for "", in their latest check.
func (c *Client) AddressChanges(ctx context.Context, filter ipqueue.Filter, since string) ([]survey.Change, error) {
	return call[[]survey.Change](ctx, c, get(route("admin", "changes"), query(filtered(filter, "since", since)...)))
}

// AddressSummary finds what the failures among addresses have in common.
func (c *Client) AddressSummary(ctx context.Context, filter ipqueue.Filter, by survey.Dimension) (survey.Summary,
	error) {
	return call[survey.Summary](ctx, c, get(route("admin", "summary"), query(filtered(filter, "by", string(by))...)))
}

// AddressReport gathers what the page for people shows.
func (c *Client) AddressReport(ctx context.Context, filter ipqueue.Filter) (survey.Report, error) {
	return call[survey.Report](ctx, c, get(route("admin", "report"), query(filtered(filter)...)))
}

// ForgetAddresses removes the finished addresses that the filter selects, which with an empty one is all.
func (c *Client) ForgetAddresses(ctx context.Context, filter ipqueue.Filter) (ipqueue.Receipt, error) {
	return call[ipqueue.Receipt](ctx, c, post(route("admin", "forget"), struct {
		ipqueue.Filter
		All bool `json:"all"`
	}{filter, true}))
}

// NoteAddresses sets or removes the note of addresses.
func (c *Client) NoteAddresses(ctx context.Context, annotation ipqueue.Annotation) (ipqueue.Receipt, error) {
	return call[ipqueue.Receipt](ctx, c, post(route("admin", "note"), annotation))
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
