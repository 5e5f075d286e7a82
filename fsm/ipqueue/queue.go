package ipqueue

import (
	"fmt"
	"slices"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/spec"
)

// lookAhead bounds the search for an address that a validator has not tried yet.
const lookAhead = 64

// queue is the addresses of one Validation.
type queue struct {
	PausedBy string
	Excused  []string  // sites that an operator has said to go on without
	LastEcho time.Time // when an IP echo last answered any address
	Hold     string    // why nothing is claimed, as last announced

	waiting []*entry
	active  int
}

// QueueStatus describes the queue of one Validation.
type QueueStatus struct {
	Validation string `json:"validation"`
	Queued     int    `json:"queued"`
	Active     int    `json:"active"`
	Paused     bool   `json:"paused"`
	Reason     string `json:"reason,omitempty"`
}

// QueueTag starts the tags of a queue's events.
func QueueTag(validation string) string { return "mesh/validation/" + validation + "/" }

func (q *queue) status(name string) QueueStatus {
	return QueueStatus{Validation: name, Queued: len(q.waiting), Active: q.active, Paused: q.Hold != "", Reason: q.Hold}
}

func (m *Machine) status(name string) QueueStatus { return m.queues.Get(name).status(name) }

// Queues describes every queue.
func (m *Machine) Queues() []QueueStatus {
	statuses := []QueueStatus{}
	for name, q := range m.queues.Sorted() {
		statuses = append(statuses, q.status(name))
	}
	return statuses
}

func (m *Machine) config(name string) *spec.Validation {
	resource, _ := m.catalog.Get(spec.KindValidation, name) // a queue lives as long as its Validation
	return resource.Validation
}

// SetPaused stops or restarts claiming in one queue, or in all. Resuming also excuses the sites that are down.
func (m *Machine) SetPaused(validation string, paused bool) ([]QueueStatus, error) {
	if _, err := m.catalog.Get(spec.KindValidation, validation); validation != "" && err != nil {
		return nil, err
	}
	for name, q := range m.queues.Sorted() {
		if validation != "" && name != validation {
			continue
		}
		if paused {
			q.PausedBy = m.ledger.Origin.User
			m.ledger.Audit("ip/paused", name)
		} else {
			q.PausedBy, q.Excused = "", m.sitesDown(m.config(name))
			m.ledger.Audit("ip/resumed", name)
		}
		m.queues.Put(name, q)
	}
	m.pump()
	return m.Queues(), nil
}

// unfit says why a node can take no task now, or nothing if it can.
func (m *Machine) unfit(name string) string {
	switch node, member := m.nodes.Get(name); {
	case !member:
		return "node " + name + " has not joined"
	case node.State != roster.Alive:
		return "node " + name + " is " + string(node.State)
	case !node.RunsJobs:
		return "server " + name + " was started without --allow-jobs"
	}
	return ""
}

func (m *Machine) sitesDown(config *spec.Validation) []string {
	var down []string
	for _, site := range config.Sites {
		if m.unfit(site.Node) != "" {
			down = append(down, site.Name)
		}
	}
	return down
}

// hold says why a queue may claim nothing. Going on would blame addresses for the mesh's own trouble.
func (m *Machine) hold(q *queue, config *spec.Validation, validators []string) string {
	if q.PausedBy != "" {
		return "paused by " + q.PausedBy
	}
	if len(validators) == 0 {
		return "no validator is ready: " + m.unfit(config.Validators[0].Node)
	}
	for _, site := range config.Sites {
		if why := m.unfit(site.Node); why != "" && !slices.Contains(q.Excused, site.Name) {
			return fmt.Sprintf("site %s is down: %s. To go on without it, so that no address can pass, run: opsmesh ip resume", site.Name, why)
		}
	}
	return ""
}

// pump gives each free validator an address.
func (m *Machine) pump() {
	for name, q := range m.queues.Sorted() {
		config := m.config(name)
		var ready []string
		for _, validator := range config.Validators {
			if m.unfit(validator.Node) == "" {
				ready = append(ready, validator.Node)
			}
		}
		if len(q.Excused) > 0 {
			down := m.sitesDown(config)
			q.Excused = slices.DeleteFunc(q.Excused, func(site string) bool { return !slices.Contains(down, site) })
			m.queues.Put(name, q)
		}
		m.setHold(name, q, m.hold(q, config, ready))
		for _, validator := range ready {
			if q.Hold != "" || m.holding[validator] != nil {
				continue
			}
			if e := q.takeFor(validator, ready); e != nil {
				m.claim(e, validator, config)
			}
		}
	}
}

func (m *Machine) setHold(name string, q *queue, hold string) {
	if q.Hold == hold {
		return
	}
	q.Hold = hold
	m.queues.Put(name, q)
	verb := "paused"
	if hold == "" {
		verb = "resumed"
	}
	m.ledger.Emit(QueueTag(name)+verb, core.JSON(q.status(name)))
}

// takeFor leaves an address that this validator has tried to one that has not, while there is such a one.
func (q *queue) takeFor(validator string, ready []string) *entry {
	for i, e := range q.waiting[:min(len(q.waiting), lookAhead)] {
		untried := func(name string) bool { return !slices.Contains(e.Tried, name) }
		if untried(validator) || !slices.ContainsFunc(ready, untried) {
			copy(q.waiting[1:], q.waiting[:i])
			q.waiting[0], q.waiting = nil, q.waiting[1:]
			return e
		}
	}
	return nil
}

func (m *Machine) nodeChanged(name string) {
	if e, why := m.holding[name], m.unfit(name); e != nil && why != "" {
		m.release(e, retry("the validator went away: "+why))
	}
	m.pump()
}

// Remaps reports whether a node's public address may change under it, so that its link must be watched closely.
func (m *Machine) Remaps(node string) bool {
	for name := range m.queues.Unordered() {
		config := m.config(name)
		if config.OpenStack.Mode != spec.ModeMock && slices.ContainsFunc(config.Validators, func(v spec.Validator) bool { return v.Node == node }) {
			return true
		}
	}
	return false
}
