package ipqueue

import (
	"cmp"
	"slices"

	"github.com/google/btree"

	"opsmesh/fsm/catalog"
	"opsmesh/fsm/core"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/task"
)

// entry is an address that is queued or being validated.
type entry struct {
	Address  Address   `cbor:"Address"`
	Place    uint64    `cbor:"Place"`           // in its queue
	Tried    []string  `cbor:"Tried,omitempty"` // the validator of each attempt that counts
	Silences []silence `cbor:"Silences,omitempty"`
	Batches  []string  `cbor:"Batches,omitempty"` // their owners
	Lease    *lease    `cbor:"Lease,omitempty"`
}

// Machine holds the addresses that have not finished.
type Machine struct {
	ledger  *core.Ledger
	catalog *catalog.Machine
	nodes   *roster.Machine
	tasks   *task.Machine

	entries *core.Table[entry]
	queues  *core.Table[queue]
	batches *core.Table[batch]
	window  core.Alarm // by address
	absence core.Alarm // by validator

	keys    *btree.BTreeG[string] // of the entries
	holding map[string]*entry     // by validator
}

const ownerKind = "address"

// New adds the machine to a ledger.
func New(ledger *core.Ledger, resources *catalog.Machine, nodes *roster.Machine, tasks *task.Machine) *Machine {
	m := &Machine{
		ledger: ledger, catalog: resources, nodes: nodes, tasks: tasks,
		keys: btree.NewOrderedG[string](32), holding: map[string]*entry{},
		entries: core.NewTable[entry](ledger, "addresses"),
		queues:  core.NewTable[queue](ledger, "queues"),
		batches: core.NewTable[batch](ledger, "address-batches"),
	}
	m.window = ledger.Deadlines.Alarm("checking-window", m.windowEnded)
	m.absence = ledger.Deadlines.Alarm("validator-absence", m.validatorGone)
	tasks.Handle(ownerKind, task.Handler{Finding: m.found, Ended: m.taskEnded})
	nodes.Watch(m.nodeChanged)
	resources.Watch(catalog.Watcher{MayDelete: m.mayDelete, Changed: m.configured})
	ledger.OnLoad(m.reindex)
	return m
}

func (m *Machine) reindex() {
	var entries []*entry
	for key, e := range m.entries.Unordered() {
		m.keys.ReplaceOrInsert(key)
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

func (m *Machine) configured(old, current spec.Resource) {
	for _, v := range []*spec.Validation{old.Validation, current.Validation} {
		if v != nil {
			m.ledger.Touch(TopicChores)
			for _, validator := range v.Validators {
				m.ledger.Touch(roster.Topic(validator.Node)) // Remaps may have changed
			}
		}
	}
	switch v := current.Validation; {
	case v != nil:
		q := cmp.Or(m.queues.Get(v.Name), &queue{Nodes: map[string]*standing{}})
		q.startAfresh(v)
		m.queues.Put(v.Name, q)
		m.admit(newlyListed(old.Validation, v))
		m.pump()
	case old.Validation != nil:
		m.queues.Delete(old.Validation.Name)
	}
}

// goOn ends every change that may have finished an address or freed a validator.
func (m *Machine) goOn() {
	m.pump()
}

func (m *Machine) enqueue(e *entry) {
	q := m.queues.Get(e.Address.Validation)
	e.Place, q.waiting = m.ledger.Next("address", 0), append(q.waiting, e)
	m.enter(e, Queued)
}

func (m *Machine) enter(e *entry, state State) {
	a := &e.Address
	if a.Attempt > 0 {
		m.note(a, Note{Event: string(state)})
	}
	if a.State = state; state.Final() {
		a.Finished = m.ledger.Now()
		key := Key(a.Address)
		m.entries.Delete(key)
		m.keys.Delete(key)
		Finished.Put(m.ledger, key, *a)
		m.countInBatches(e)
	} else {
		m.save(e)
	}
	m.ledger.Emit(Tag(a.Address)+string(state), core.JSON(a.Summary))
}

func (m *Machine) note(a *Address, note Note) {
	note.Time = m.ledger.Now()
	a.Trail = append(a.Trail, note)
}

func (m *Machine) save(e *entry) { m.entries.Put(Key(e.Address.Address), e) }

// Get returns an unfinished address.
func (m *Machine) Get(address string) (Address, bool) {
	if e := m.entries.Get(Key(address)); e != nil {
		return e.Address, true
	}
	return Address{}, false
}

// Unfinished returns the first unfinished addresses whose keys come after the given one.
func (m *Machine) Unfinished(after string, limit int) (addresses []Address) {
	m.keys.AscendGreaterOrEqual(after+"\x00", func(key string) bool {
		addresses = append(addresses, m.entries.Get(key).Address)
		return len(addresses) < limit
	})
	return addresses
}
