package ipqueue

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec/param"
)

// MaxBatchVerdicts is how many addresses a batch's artifacts name, which keeps them under spec.MaxVars.
const MaxBatchVerdicts = 4000

// batch is a set of addresses that one owner waits for.
type batch struct {
	Envelope core.Envelope     `cbor:"envelope"`
	Total    int               `cbor:"Total"`
	Left     int               `cbor:"Left"`
	Counts   map[string]int    `cbor:"Counts"` // by Summary.Outcome
	Passed   []string          `cbor:"Passed"` // at most MaxBatchVerdicts
	Others   map[string]string `cbor:"Others"` // likewise
}

// StartBatch queues the addresses, or joins those under way, and tells the step with this key once all have
// finished.
func (m *Machine) StartBatch(owner string, addition Addition) error {
	if m.batches.Get(owner) != nil {
		return core.Refuse(core.Conflict, "%s already waits for addresses", owner)
	}
	plan, err := m.plan(addition, arrivals{})
	if err != nil {
		return err
	}
	m.admit(plan)
	for _, ip := range plan.addresses {
		e := m.entries.Get(keyOf(ip))
		e.Batches = append(e.Batches, owner)
		m.save(e)
	}
	total := len(plan.addresses)
	m.batches.Put(owner, &batch{
		Envelope: m.ledger.Envelope(core.Owner{Kind: core.OwnerStep, ID: owner}),
		Total:    total, Left: total, Counts: map[string]int{}, Others: map[string]string{},
	})
	m.pump()
	return nil
}

// CancelBatch forgets a batch without telling its owner. Its addresses stay queued, as others may want them.
func (m *Machine) CancelBatch(owner string) {
	if m.batches.Get(owner) == nil {
		return
	}
	m.batches.Delete(owner)
	for _, e := range m.entries.Unordered() {
		if i := slices.Index(e.Batches, owner); i >= 0 {
			e.Batches = slices.Delete(e.Batches, i, i+1)
			m.save(e)
		}
	}
}

func (m *Machine) countInBatches(e *entry) {
	for _, owner := range e.Batches {
		b, a := m.batches.Get(owner), e.Address.Summary
		b.Left--
		b.Counts[a.Outcome()]++
		if a.Result == Pass && len(b.Passed) < MaxBatchVerdicts {
			b.Passed = append(b.Passed, a.Address)
		} else if a.Result != Pass && len(b.Others) < MaxBatchVerdicts {
			b.Others[a.Address] = a.Outcome()
		}
		m.batches.Put(owner, b)
		if b.Left == 0 {
			m.endBatch(owner, b)
		}
	}
}

func (m *Machine) endBatch(owner string, b *batch) {
	m.batches.Delete(owner)
	end := core.End{Noun: "batch", ID: owner, Outcome: core.Succeeded, Reason: b.reason(), Artifacts: b.artifacts()}
	if len(b.Others) > 0 {
		end.Outcome = core.Failed
	}
	m.ledger.End(b.Envelope, end)
}

// AdoptBatch gives its envelope to a batch that was stored in data folder format 2, which had none.
func (m *Machine) AdoptBatch(envelope core.Envelope) {
	if b := m.batches.Get(envelope.Owner.ID); b != nil && b.Envelope.Owner == (core.Owner{}) {
		b.Envelope = envelope
	}
}

var shortfalls = []string{string(Partial), string(Fail), string(Blocked), string(Canceled)}

func (b *batch) reason() string {
	var parts []string
	for _, outcome := range shortfalls {
		if count := b.Counts[outcome]; count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, outcome))
		}
	}
	if parts == nil {
		return ""
	}
	return fmt.Sprintf("%d of %d addresses passed: %s", b.Counts[string(Pass)], b.Total, strings.Join(parts, ", "))
}

// artifacts name the addresses that did not pass first, as those are the ones to act on.
func (b *batch) artifacts() param.Vars {
	verdicts := maps.Clone(b.Others)
	for _, address := range b.Passed[:min(len(b.Passed), MaxBatchVerdicts-len(verdicts))] {
		verdicts[address] = string(Pass)
	}
	vars := param.Vars{
		"ip_total": core.JSON(b.Total), "ip_pass": core.JSON(b.Counts[string(Pass)]),
		"ip_verdicts": core.JSON(verdicts), "ip_verdicts_complete": core.JSON(len(verdicts) == b.Total),
	}
	for _, outcome := range shortfalls {
		vars["ip_"+outcome] = core.JSON(b.Counts[outcome])
	}
	return vars
}
