package ipqueue

import (
	"cmp"
	"math"
	"slices"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/task"
)

// MaxAttempts is how often an address is tried before the mesh's own trouble blocks it.
const MaxAttempts = 3

// lease is one attempt's hold on a validator. It freezes what is expected, so an edit reaches only later attempts.
type lease struct {
	Sources []source // the validator first, then the sites
	Outcome outcome  // known once the address is releasing
}

// source is a node that owes checks.
type source struct {
	Name, Node, Task string
	Probe            task.Probe
	Reported         int
}

func (s source) complete() bool { return s.Reported == len(s.Probe.Checks) }

func (m *Machine) claim(e *entry, validator string, config *spec.Validation) {
	a := &e.Address
	a.Attempt++
	a.Validator, a.Reason, a.SelfCheck, a.Checks = validator, "", nil, []task.Check{}
	e.Tried, e.FirstClaim = append(e.Tried, validator), cmp.Or(e.FirstClaim, m.ledger.Now())
	m.holding[validator] = e
	m.queues.Get(a.Validation).active++

	egress, _ := config.EgressProbes() // checked when it was parsed
	hold := &task.Hold{
		Address: a.Address, Listen: config.ListenPorts(), Echoes: config.IPEcho,
		Egress: task.Probe{Checks: egress, Timeout: config.CheckTimeout()},
	}
	e.Lease = &lease{Sources: []source{{Name: egressSource, Node: validator, Probe: hold.Egress}}}
	inbound := task.Probe{Checks: config.InboundProbes(a.Address), Timeout: config.CheckTimeout()}
	for _, site := range config.Sites {
		e.Lease.Sources = append(e.Lease.Sources, source{Name: siteSource(site.Name), Node: site.Node, Probe: inbound})
	}
	// In mock mode the validator already owns the address, so there is nothing to wait for.
	m.enter(e, Associating)
	m.assign(e, &e.Lease.Sources[0], task.Work{Hold: hold})
	m.openWindow(e, SelfCheck)
}

func (m *Machine) assign(e *entry, s *source, work task.Work) {
	s.Task = m.tasks.Create(task.Task{
		Node: s.Node, Attempt: e.Address.Attempt, Owner: task.Owner{Kind: ownerKind, ID: e.Address.Address}, Work: work,
	}, m.config(e.Address.Validation).Window())
}

func (m *Machine) openWindow(e *entry, state State) {
	m.window.Set(e.Address.Address, m.ledger.Now().Add(m.config(e.Address.Validation).Window()))
	m.enter(e, state)
}

// sourceOf finds whose task this is, or nothing if it belongs to an earlier attempt.
func (m *Machine) sourceOf(t *task.Task) (*entry, *source) {
	if e := m.entries.Get(Key(t.Owner.ID)); e != nil && e.Lease != nil {
		if i := slices.IndexFunc(e.Lease.Sources, func(s source) bool { return s.Task == t.ID }); i >= 0 {
			return e, &e.Lease.Sources[i]
		}
	}
	return nil, nil
}

func (m *Machine) found(t *task.Task, finding task.Finding) {
	switch e, s := m.sourceOf(t); {
	case e == nil:
	case finding.SelfCheck != nil && e.Address.State == SelfCheck:
		m.selfChecked(e, *finding.SelfCheck)
	case finding.Check != nil && e.Address.State == Checking:
		m.checked(e, s, *finding.Check)
	}
}

func (m *Machine) selfChecked(e *entry, result task.SelfCheck) {
	a, q := &e.Address, m.queues.Get(e.Address.Validation)
	a.SelfCheck = &result
	m.ledger.Emit(Tag(a.Address)+"self_check_result", core.JSON(struct {
		Address string `json:"address"`
		task.SelfCheck
	}{a.Address, result}))
	if result.Detected != "" {
		q.LastEcho = m.ledger.Now()
		m.queues.Put(a.Validation, q)
	}
	switch {
	case result.Success:
		for i := range e.Lease.Sources[1:] {
			site := &e.Lease.Sources[i+1]
			m.assign(e, site, task.Work{Probe: &site.Probe})
		}
		m.openWindow(e, Checking)
	case result.Detected != "":
		m.release(e, verdict(Fail, "self-check: "+result.Reason))
	case a.Attempt >= MaxAttempts && !q.LastEcho.Before(e.FirstClaim):
		m.release(e, verdict(Fail, "self-check: the IP echo answers other addresses, but not this one: "+result.Reason))
	default:
		m.release(e, retry("no IP echo answered: "+result.Reason))
	}
}

func (m *Machine) checked(e *entry, s *source, check task.Check) {
	a := &e.Address
	check.Source = s.Name
	expected := slices.ContainsFunc(s.Probe.Checks, func(p spec.Probe) bool { return p.Type == check.Type && p.Target == check.Target })
	place, repeated := slices.BinarySearchFunc(a.Checks, check, compareChecks)
	if !expected || repeated || math.IsNaN(check.LatencyMS) || math.IsInf(check.LatencyMS, 0) {
		return
	}
	a.Checks = slices.Insert(slices.Clip(a.Checks), place, check) // a copy, as readers may hold the old list
	s.Reported++
	m.save(e)
	m.ledger.Emit(Tag(a.Address)+"check", core.JSON(struct {
		Address string `json:"address"`
		task.Check
	}{a.Address, check}))
	if !slices.ContainsFunc(e.Lease.Sources, func(s source) bool { return !s.complete() }) {
		m.release(e, judge(a.Checks, e.Lease.Sources))
	}
}

func compareChecks(a, b task.Check) int {
	return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Type, b.Type))
}

func (m *Machine) windowEnded(address string) {
	if e := m.entries.Get(Key(address)); e.Address.State == Checking {
		m.release(e, judge(e.Address.Checks, e.Lease.Sources))
	} else {
		m.release(e, retry("validator "+e.Address.Validator+" did not report its self-check in time"))
	}
}

// release has the validator let go of the address. The first outcome stands, unless the operator cancels.
func (m *Machine) release(e *entry, result outcome) {
	if e.Address.State != Releasing || result.State == Canceled {
		e.Lease.Outcome = result
		m.save(e)
	}
	if e.Address.State == Releasing {
		return
	}
	m.window.Clear(e.Address.Address)
	for _, s := range e.Lease.Sources {
		m.tasks.Cancel(s.Task)
	}
	m.enter(e, Releasing)
}

func (m *Machine) taskEnded(t *task.Task, result task.Result) {
	e, s := m.sourceOf(t)
	if e == nil {
		return
	}
	trouble := retry(t.Node + ": " + cmp.Or(result.Reason, string(result.Ending)))
	if s.Name != egressSource {
		if result.Ending == task.Broken {
			m.release(e, trouble)
		}
		return
	}
	m.release(e, trouble)
	// A validator that broke down was not listening for the sites, so only a pass can still be believed.
	held := result.Ending == task.Canceled && result.Success
	if found := e.Lease.Outcome; !held && found.State == Done && found.Verdict != Pass {
		e.Lease.Outcome = trouble
	}
	m.conclude(e)
}

func (m *Machine) conclude(e *entry) {
	a, result := &e.Address, e.Lease.Outcome
	delete(m.holding, a.Validator)
	m.queues.Get(a.Validation).active--
	e.Lease, a.Result, a.Reason = nil, result.Verdict, result.Reason
	if result.State == Queued && a.Attempt >= MaxAttempts {
		result.State = Blocked
	}
	if m.archive(*a, result.State); result.State == Queued {
		m.enqueue(e)
	} else {
		m.enter(e, result.State)
	}
	m.goOn()
}
