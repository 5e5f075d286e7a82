package ipqueue

import (
	"fmt"
	"net/netip"
	"slices"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/addrlist"
	"opsmesh/fsm/task"
)

// MaxUnfinished bounds the addresses that wait in all queues together, since they are held in memory.
const MaxUnfinished = 1 << 20

// Addition asks for addresses to be validated.
type Addition struct {
	Addresses  []string `json:"addresses" doc:"Addresses, CIDR blocks and ranges."`
	Validation string   `json:"validation,omitempty" doc:"Needed only if there are several, and none is named default."`
}

// Receipt counts what a command on addresses did.
type Receipt struct {
	Changed   int         `json:"changed"`
	Unchanged int         `json:"unchanged"`
	Queue     QueueStatus `json:"queue,omitzero"`
}

// plan is an addition that has been checked.
type plan struct {
	validation string
	addresses  []netip.Addr
}

// arrivals is the addresses that one command would add to those that wait.
type arrivals map[netip.Addr]struct{}

// reserve counts a plan's new addresses among the arrivals, and refuses them if they do not all fit.
func (m *Machine) reserve(p plan, coming arrivals) error {
	for _, ip := range p.addresses {
		if m.entries.Get(keyOf(ip)) != nil {
			continue
		}
		if coming[ip] = struct{}{}; m.entries.Len()+len(coming) > MaxUnfinished {
			return core.Refuse(core.TooLarge, "at most %d addresses can wait at once, and %d already do", MaxUnfinished, m.entries.Len())
		}
	}
	return nil
}

// Check refuses Validations whose ip_addresses do not all fit into the queues.
func (m *Machine) Check(documents []spec.Document) error {
	coming := arrivals{}
	for _, d := range documents {
		if v := d.Resource.Validation; v != nil {
			old, _ := m.catalog.Get(spec.KindValidation, v.Name) // it may be new
			if err := m.reserve(newlyListed(old.Validation, v), coming); err != nil {
				return fmt.Errorf("%s: %s: ip_addresses: %w", d.Position, v.Ref(), err)
			}
		}
	}
	return nil
}

func (m *Machine) plan(addition Addition, coming arrivals) (plan, error) {
	config, err := m.Choose(addition.Validation)
	if err != nil {
		return plan{}, err
	}
	addresses, err := addrlist.Expand(addition.Addresses)
	if err != nil {
		return plan{}, err
	}
	if len(addresses) == 0 {
		return plan{}, core.Refuse(core.Invalid, "no addresses were given")
	}
	for _, ip := range addresses {
		if e := m.entries.Get(keyOf(ip)); e != nil && e.Address.Validation != config.Name {
			return plan{}, core.Refuse(core.Conflict, "%s is under way in validation %q", ip, e.Address.Validation)
		}
	}
	p := plan{config.Name, addresses}
	return p, m.reserve(p, coming)
}

// Add queues addresses, all or none. One that has finished is checked again; one that is under way is left alone.
func (m *Machine) Add(additions ...Addition) (receipt Receipt, err error) {
	plans, coming := make([]plan, len(additions)), arrivals{}
	for i, addition := range additions {
		if plans[i], err = m.plan(addition, coming); err != nil {
			return Receipt{}, err
		}
	}
	for _, p := range plans {
		m.ledger.Audit("ip/added", fmt.Sprintf("%d addresses to %s", len(p.addresses), p.validation))
		queued := m.admit(p)
		m.pump()
		receipt.Changed += queued
		receipt.Unchanged += len(p.addresses) - queued
		receipt.Queue = m.status(p.validation)
	}
	return receipt, nil
}

// Choose finds the named Validation, or for no name the only one or the default.
func (m *Machine) Choose(name string) (*spec.Validation, error) {
	if name != "" {
		resource, err := m.catalog.Get(spec.KindValidation, name)
		return resource.Validation, err
	}
	var names []string
	for name := range m.queues.Sorted() {
		names = append(names, name)
	}
	switch {
	case len(names) == 0:
		return nil, core.Refuse(core.NotFound, "no Validation is applied, so nothing says how to check addresses")
	case len(names) == 1:
		return m.config(names[0]), nil
	case slices.Contains(names, "default"):
		return m.config("default"), nil
	}
	return nil, core.Refuse(core.Invalid, "say which validation to use: %q", names)
}

func (m *Machine) admit(p plan) (queued int) {
	for _, ip := range p.addresses {
		if key := keyOf(ip); m.entries.Get(key) == nil {
			summary := Summary{Address: ip.String(), Validation: p.validation, Queued: m.ledger.Now()}
			m.keys.ReplaceOrInsert(key)
			m.enqueue(&entry{Address: Address{Summary: summary, Checks: []task.Check{}}})
			queued++
		}
	}
	return queued
}

// newlyListed is the addresses that a Validation lists for the first time.
func newlyListed(old, current *spec.Validation) plan {
	listed := map[netip.Addr]bool{}
	if old != nil {
		before, _ := addrlist.Expand(old.IPAddresses) // checked when it was parsed
		for _, ip := range before {
			listed[ip] = true
		}
	}
	now, _ := addrlist.Expand(current.IPAddresses)
	return plan{current.Name, slices.DeleteFunc(now, func(ip netip.Addr) bool { return listed[ip] })}
}

// Cancel takes the unfinished addresses that the filter selects out of validation.
func (m *Machine) Cancel(filter Filter) (Receipt, error) {
	selects, err := filter.Compile()
	if err != nil {
		return Receipt{}, err
	}
	var chosen []*entry
	m.keys.Ascend(func(key string) bool {
		if e := m.entries.Get(key); selects(e.Address.Summary) {
			chosen = append(chosen, e)
		}
		return true
	})
	m.ledger.Audit("ip/canceled", fmt.Sprintf("%d addresses", len(chosen)))
	reason := "canceled by " + m.ledger.Origin.User
	for _, e := range chosen {
		if e.Lease != nil {
			m.release(e, outcome{State: Canceled, Reason: reason})
		} else {
			e.Address.Reason = reason
			m.enter(e, Canceled)
		}
	}
	for _, q := range m.queues.Unordered() {
		q.waiting = slices.DeleteFunc(q.waiting, func(e *entry) bool { return e.Address.State.Final() })
	}
	m.goOn()
	return Receipt{Changed: len(chosen)}, nil
}
