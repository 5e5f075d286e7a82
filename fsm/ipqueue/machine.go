package ipqueue

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"opsmesh/fsm/catalog"
	"opsmesh/fsm/core"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/task"
)

// entry is an address that is queued or being validated.
type entry struct {
	Address    Address
	Place      uint64 // in its queue
	FirstClaim time.Time
	Tried      []string // validators
	Lease      *lease
}

// Machine holds the addresses that have not finished.
type Machine struct {
	ledger  *core.Ledger
	catalog *catalog.Machine
	nodes   *roster.Machine
	tasks   *task.Machine

	entries *core.Table[entry]
	queues  *core.Table[queue]
	holding map[string]*entry // by validator
	window  core.Alarm
}

const ownerKind = "address"

// New adds the machine to a ledger.
func New(ledger *core.Ledger, resources *catalog.Machine, nodes *roster.Machine, tasks *task.Machine) *Machine {
	m := &Machine{
		ledger: ledger, catalog: resources, nodes: nodes, tasks: tasks, holding: map[string]*entry{},
		entries: core.NewTable[entry](ledger, "addresses"),
		queues:  core.NewTable[queue](ledger, "queues"),
	}
	m.window = ledger.Deadlines.Alarm("checking-window", m.windowEnded)
	tasks.Handle(ownerKind, task.Handler{Finding: m.found, Ended: m.taskEnded})
	nodes.Watch(m.nodeChanged)
	resources.Watch(catalog.Watcher{MayDelete: m.mayDelete, Changed: m.configured})
	ledger.OnLoad(m.reindex)
	return m
}

func (m *Machine) reindex() {
	var entries []*entry
	for _, e := range m.entries.Unordered() {
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.Place, b.Place) })
	for _, e := range entries {
		if q := m.queues.Get(e.Address.Validation); e.Lease == nil {
			q.waiting = append(q.waiting, e)
		} else {
			q.active++
			m.holding[e.Address.Validator] = e
		}
	}
}

func (m *Machine) mayDelete(resource spec.Resource) error {
	if v := resource.Validation; v != nil {
		if q := m.queues.Get(v.Name); len(q.waiting)+q.active > 0 {
			return core.Refuse(core.Conflict, "%s has %d addresses to validate: wait for them, or cancel them", v.Ref(), len(q.waiting)+q.active)
		}
	}
	return nil
}

// configured queues the addresses that a Validation lists for the first time.
func (m *Machine) configured(old, current spec.Resource) {
	v := current.Validation
	if v == nil {
		if old.Validation != nil {
			m.queues.Delete(old.Validation.Name)
		}
		return
	}
	listed := map[netip.Addr]bool{}
	if old.Validation == nil {
		m.queues.Put(v.Name, &queue{})
	} else {
		before, _ := spec.ExpandAddresses(old.Validation.IPAddresses) // checked when it was parsed
		for _, ip := range before {
			listed[ip] = true
		}
	}
	now, _ := spec.ExpandAddresses(v.IPAddresses)
	m.enqueueNew(v.Name, slices.DeleteFunc(now, func(ip netip.Addr) bool { return listed[ip] }))
}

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

// Add queues addresses. One that has finished is checked again; one that is under way is left alone.
func (m *Machine) Add(addition Addition) (Receipt, error) {
	validation, err := m.choose(addition.Validation)
	if err != nil {
		return Receipt{}, err
	}
	addresses, err := spec.ExpandAddresses(addition.Addresses)
	if err != nil {
		return Receipt{}, err
	}
	if len(addresses) == 0 {
		return Receipt{}, core.Refuse(core.Invalid, "no addresses were given")
	}
	for _, ip := range addresses {
		if e := m.entries.Get(Key(ip.String())); e != nil && e.Address.Validation != validation {
			return Receipt{}, core.Refuse(core.Conflict, "%s is under way in validation %q", ip, e.Address.Validation)
		}
	}
	m.ledger.Audit("ip/added", fmt.Sprintf("%d addresses to %s", len(addresses), validation))
	queued := m.enqueueNew(validation, addresses)
	return Receipt{Changed: queued, Unchanged: len(addresses) - queued, Queue: m.queues.Get(validation).status(validation)}, nil
}

func (m *Machine) choose(name string) (string, error) {
	if name != "" {
		_, err := m.catalog.Get(spec.KindValidation, name)
		return name, err
	}
	var names []string
	for name := range m.queues.Sorted() {
		names = append(names, name)
	}
	switch {
	case len(names) == 0:
		return "", core.Refuse(core.NotFound, "no Validation is applied, so nothing says how to check addresses")
	case len(names) == 1:
		return names[0], nil
	case slices.Contains(names, "default"):
		return "default", nil
	}
	return "", core.Refuse(core.Invalid, "say which validation to use: %q", names)
}

func (m *Machine) enqueueNew(validation string, addresses []netip.Addr) (queued int) {
	for _, ip := range addresses {
		if address := ip.String(); m.entries.Get(Key(address)) == nil {
			summary := Summary{Address: address, Validation: validation, Queued: m.ledger.Now()}
			m.enqueue(&entry{Address: Address{Summary: summary, Checks: []task.Check{}}})
			queued++
		}
	}
	m.pump()
	return queued
}

func (m *Machine) enqueue(e *entry) {
	q := m.queues.Get(e.Address.Validation)
	e.Place, q.waiting = m.ledger.Next("address", 0), append(q.waiting, e)
	m.enter(e, Queued)
}

func (m *Machine) enter(e *entry, state State) {
	a := &e.Address
	if a.State = state; state.Final() {
		a.Finished = m.ledger.Now()
		m.entries.Delete(Key(a.Address))
		Finished.Put(m.ledger, Key(a.Address), *a)
	} else {
		m.save(e)
	}
	m.ledger.Emit(Tag(a.Address)+string(state), core.JSON(a.Summary))
}

func (m *Machine) save(e *entry) { m.entries.Put(Key(e.Address.Address), e) }

// Cancel takes the unfinished addresses that the filter selects out of validation.
func (m *Machine) Cancel(filter Filter) (Receipt, error) {
	selects, err := filter.Compile()
	if err != nil {
		return Receipt{}, err
	}
	var receipt Receipt
	for _, e := range m.entries.Sorted() {
		if !selects(e.Address.Summary) {
			continue
		}
		receipt.Changed++
		if reason := "canceled by " + m.ledger.Origin.User; e.Lease != nil {
			m.release(e, outcome{State: Canceled, Reason: reason})
		} else {
			e.Address.Reason = reason
			m.enter(e, Canceled)
		}
	}
	for _, q := range m.queues.Unordered() {
		q.waiting = slices.DeleteFunc(q.waiting, func(e *entry) bool { return e.Address.State.Final() })
	}
	m.ledger.Audit("ip/canceled", fmt.Sprintf("%d addresses", receipt.Changed))
	return receipt, nil
}

// Get returns an unfinished address.
func (m *Machine) Get(address string) (Address, bool) {
	if e := m.entries.Get(Key(address)); e != nil {
		return e.Address, true
	}
	return Address{}, false
}

// Unfinished returns the unfinished addresses, by Key.
func (m *Machine) Unfinished() map[string]Address {
	addresses := make(map[string]Address, m.entries.Len())
	for key, e := range m.entries.Unordered() {
		addresses[key] = e.Address
	}
	return addresses
}
