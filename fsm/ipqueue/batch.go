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
	Total  int               `cbor:"Total"`
	Left   int               `cbor:"Left"`
	Counts map[string]int    `cbor:"Counts"` // by Summary.Outcome
	Passed []string          `cbor:"Passed"` // at most MaxBatchVerdicts
	Others map[string]string `cbor:"Others"` // likewise
}

// StartBatch queues the addresses, or joins those under way, and calls OnBatchEnd once all have finished.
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
	m.batches.Put(owner, &batch{Total: total, Left: total, Counts: map[string]int{}, Others: map[string]string{}})
	m.pump()
	return nil
}

// CancelBatch forgets a batch without calling back. Its addresses stay queued, as others may want them.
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
		if m.batches.Put(owner, b); b.Left == 0 {
			m.ended = append(m.ended, owner)
		}
	}
}

// endBatches comes last in a command, since an owner may call back into the machine.
func (m *Machine) endBatches() {
	ended := m.ended
	m.ended = nil
	for _, owner := range ended {
		if b := m.batches.Get(owner); b != nil && b.Left == 0 {
			if m.batches.Delete(owner); m.OnBatchEnd != nil {
				m.OnBatchEnd(owner, len(b.Others) == 0, b.reason(), b.artifacts())
			}
		}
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
