package ipqueue

import (
	"net/netip"
	"slices"
	"strconv"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/addrlist"
)

// Selection is the addresses of a batch: those that are given, and those of a group.
type Selection struct {
	Addition
	Group addrlist.Group `cbor:"group,omitempty"`
	// NotCheckedFor leaves out those whose verdict is younger.
	NotCheckedFor time.Duration `cbor:"not_checked_for,omitempty"`
}

// listing is a batch that waits for the cloud to list its free addresses.
type listing struct {
	Chore     Chore     `cbor:"chore"`
	Selection Selection `cbor:"selection"`
}

// resolve lists each address of a selection once.
func (m *Machine) resolve(s Selection) ([]netip.Addr, error) {
	addresses, err := addrlist.Expand(s.Addresses)
	if err != nil {
		return nil, err
	}
	if s.Group == addrlist.Known || s.Group == addrlist.NotPassed {
		given := make(map[netip.Addr]bool, len(addresses))
		for _, ip := range addresses {
			given[ip] = true
		}
		chosen, _ := m.choose(Selector{}, func(r *record) bool {
			return r.validation == s.Validation && (s.Group == addrlist.Known || r.result != Pass)
		})
		for _, r := range chosen {
			if ip := addressOf(r.key); !given[ip] {
				addresses = append(addresses, ip)
			}
		}
	}
	if s.NotCheckedFor == 0 {
		return addresses, nil
	}
	since := m.ledger.Now().Add(-s.NotCheckedFor).UnixNano()
	return slices.DeleteFunc(addresses, func(ip netip.Addr) bool {
		r := m.known.byKey[keyOf(ip)]
		return r != nil && r.checked > since
	}), nil
}

// askCloud has a batch wait for the list of free addresses.
func (m *Machine) askCloud(owner string, b *batch, s Selection, config *spec.Validation) error {
	if !config.Real() {
		return core.Refuse(core.Invalid, "%s is in mock mode, so it has no cloud project", config.Ref())
	}
	serial, _ := strconv.ParseUint(b.Serial, 10, 64) // it was just made from a number
	chore := Chore{Action: List, Validation: config.Name, Port: PortOf(config.Validators[0], config), Batch: owner, Lease: serial}
	b.Listing, m.listings[owner] = &listing{chore, s}, chore
	m.batches.Put(owner, b)
	m.ledger.Touch(TopicChores)
	return nil
}

// listed takes the cloud's list, or fails the batch with the reason why there is none.
func (m *Machine) listed(news News) {
	owner := news.Chore.Batch
	b := m.batches.Get(owner)
	s := b.Listing.Selection
	b.Listing, s.Addresses = nil, slices.Concat(s.Addresses, news.Free)
	delete(m.listings, owner)
	m.ledger.Touch(TopicChores)
	_, err := m.Choose(s.Validation)
	if news.Ending != Succeeded {
		err = core.Refuse(core.Conflict, "cannot list the free addresses: %s", clipped(news.Reason))
	} else if err == nil {
		defer m.ledger.ActFor(b.Envelope)()
		err = m.fill(owner, b, s)
	}
	if err != nil {
		m.batches.Delete(owner)
		m.ledger.End(b.Envelope, core.End{Noun: "batch", ID: owner, Outcome: core.Failed, Reason: err.Error()})
	}
}
