package task

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/fsm/roster"
)

const (
	// MaxOutput bounds the stored output of one task. Nodes cut it to less.
	MaxOutput = 2 << 20

	// LostAfter is how long a node may be away before its started tasks count as lost.
	LostAfter = 5 * time.Minute

	// reportGrace lets the word of a node that started a task at the last moment arrive.
	reportGrace = 500 * time.Millisecond
	// stopGrace is how long the mesh waits for a node to confirm that it has stopped a task.
	stopGrace = 20 * time.Second
)

// Handler is how an owner hears of its tasks.
type Handler struct {
	Output  func(*Task, Output)
	Finding func(*Task, Finding)
	Ended   func(*Task, Result)
}

// Machine holds the tasks that have not ended.
type Machine struct {
	ledger   *core.Ledger
	nodes    *roster.Machine
	tasks    *core.Table[Task]
	byNode   map[string]map[string]*Task
	handlers map[string]Handler
	overdue  core.Alarm
	absence  core.Alarm
}

// New adds the machine to a ledger.
func New(ledger *core.Ledger, nodes *roster.Machine) *Machine {
	m := &Machine{
		ledger: ledger, nodes: nodes, tasks: core.NewTable[Task](ledger, "tasks"),
		byNode: map[string]map[string]*Task{}, handlers: map[string]Handler{},
	}
	m.overdue = ledger.Deadlines.Alarm("task", m.giveUp)
	m.absence = ledger.Deadlines.Alarm("absence", m.loseStarted)
	nodes.Watch(m.nodeChanged)
	ledger.OnLoad(func() {
		for _, t := range m.tasks.Unordered() {
			m.index(t)
		}
	})
	return m
}

// Handle registers the handler for a kind of owner.
func (m *Machine) Handle(kind string, handler Handler) { m.handlers[kind] = handler }

func (m *Machine) index(t *Task) {
	if m.byNode[t.Node] == nil {
		m.byNode[t.Node] = map[string]*Task{}
	}
	m.byNode[t.Node][t.ID] = t
}

// Create hands a task to its node, and returns its id.
func (m *Machine) Create(t Task, startWithin time.Duration) string {
	t.ID = fmt.Sprintf("%d-%d", m.ledger.Head().Epoch, m.ledger.Next("task", 0))
	if t.Attempt = cmp.Or(t.Attempt, 1); t.Work.Call != nil || t.Work.Chore != nil {
		t.Chain = m.ledger.Origin.Chain
	}
	t.StartBy = m.ledger.Now().Add(cmp.Or(startWithin, DefaultStartWithin))
	m.index(&t)
	m.save(&t)
	if t.Node != Leader {
		m.overdue.Set(t.ID, t.StartBy.Add(reportGrace))
	}
	return t.ID
}

func (m *Machine) save(t *Task) {
	m.tasks.Put(t.ID, t)
	m.ledger.Touch(roster.Topic(t.Node))
}

// OnNode yields a node's tasks in no order.
func (m *Machine) OnNode(node string) iter.Seq[*Task] { return maps.Values(m.byNode[node]) }

// Get returns a task, or nil.
func (m *Machine) Get(id string) *Task { return m.tasks.Get(id) }

// Take applies a node's report. One about a task that is over, or is another node's, is dropped.
func (m *Machine) Take(node string, report Report) {
	t := m.tasks.Get(report.Task)
	if t == nil || t.Node != node {
		return
	}
	defer m.ledger.Follow(t.Chain)()
	if !t.Settled {
		m.progress(t, report)
	}
	if report.Result != nil && m.tasks.Get(t.ID) != nil {
		m.end(t, Vetted(*report.Result))
	}
}

func (m *Machine) progress(t *Task, report Report) {
	if t.Started.IsZero() {
		m.start(t)
	}
	handler := m.handlers[t.Owner.Kind]
	// A node that restarts sends its output again from the beginning.
	if out := report.Output; out != nil && handler.Output != nil && out.Offset >= 0 && out.Offset <= t.OutputSize {
		if end := min(out.Offset+int64(len(out.Data)), MaxOutput); end > t.OutputSize {
			handler.Output(t, Output{Offset: t.OutputSize, Data: out.Data[t.OutputSize-out.Offset : end-out.Offset], Live: out.Live})
			t.OutputSize = end
			m.tasks.Put(t.ID, t)
		}
	}
	if report.Finding != nil && handler.Finding != nil {
		handler.Finding(t, *report.Finding)
	}
}

func (m *Machine) start(t *Task) {
	t.Started = m.ledger.Now()
	m.tasks.Put(t.ID, t)
	switch {
	case t.Canceled:
	case t.Timeout > 0:
		m.overdue.Set(t.ID, t.Started.Add(t.Timeout+stopGrace))
	default:
		m.overdue.Clear(t.ID)
	}
}

// Vetted keeps a node's malformed JSON off the bus.
func Vetted(result Result) Result {
	size := len(result.Return) + len(result.Reason) + result.Artifacts.Size()
	unsound := func(value json.RawMessage) bool {
		return !jsontext.Value(value).IsValid(jsontext.AllowDuplicateNames(true)) || event.CheckNesting(value) != nil
	}
	values := slices.AppendSeq([]json.RawMessage{core.JSON(result.Reason)}, maps.Values(result.Artifacts))
	if size > event.MaxData || (result.Return != nil && unsound(result.Return)) || slices.ContainsFunc(values, unsound) {
		return Failure(Broken, "the node sent a malformed or oversized result")
	}
	return result
}

// Cancel asks the node to stop a task. The owner hears of the end later, never during this call.
func (m *Machine) Cancel(id string) {
	t := m.tasks.Get(id)
	if t == nil || t.Canceled {
		return
	}
	t.Canceled = true
	m.save(t)
	wait := stopGrace
	if node, _ := m.nodes.Get(t.Node); node.State != roster.Alive {
		wait = 0
	}
	m.overdue.Set(id, m.ledger.Now().Add(wait))
}

func unconfirmed(ending Ending, reason string) Result {
	result := Failure(ending, reason)
	result.Unconfirmed = true
	return result
}

func (m *Machine) giveUp(id string) {
	switch t := m.tasks.Get(id); {
	case t.Canceled:
		m.settle(t, unconfirmed(Canceled, t.Node+" has not confirmed the stop, and is told again when it returns"))
	case t.Started.IsZero():
		m.end(t, unconfirmed(Unreachable, t.Node+" did not answer in time"))
	default:
		m.settle(t, unconfirmed(TimedOut, fmt.Sprintf("%s gave no result within the timeout of %s", t.Node, t.Timeout)))
	}
}

func (m *Machine) settle(t *Task, result Result) {
	if _, member := m.nodes.Get(t.Node); !member {
		m.end(t, result)
		return
	}
	defer m.ledger.Follow(t.Chain)()
	t.Canceled, t.Settled, t.Work = true, true, Work{}
	m.save(t)
	m.overdue.Clear(t.ID)
	m.handlers[t.Owner.Kind].Ended(t, result)
}

func (m *Machine) end(t *Task, result Result) {
	defer m.ledger.Follow(t.Chain)()
	m.tasks.Delete(t.ID)
	if delete(m.byNode[t.Node], t.ID); len(m.byNode[t.Node]) == 0 {
		delete(m.byNode, t.Node)
	}
	m.overdue.Clear(t.ID)
	m.ledger.Touch(roster.Topic(t.Node))
	if !t.Settled {
		m.handlers[t.Owner.Kind].Ended(t, result)
	}
}

func (m *Machine) nodeChanged(name string) {
	node, member := m.nodes.Get(name)
	switch {
	case !member:
		m.absence.Clear(name)
		m.endEach(name, func(*Task) bool { return true }, unconfirmed(Lost, name+" was removed from the mesh"))
	case node.State == roster.Alive:
		m.absence.Clear(name)
	case len(m.byNode[name]) > 0:
		m.absence.Set(name, node.Since.Add(LostAfter))
	}
}

// loseStarted leaves the work itself alone: killing an upgrade half way is worse than not knowing how it ended.
// A task with a timeout, such as a reboot, has all of that time.
func (m *Machine) loseStarted(node string) {
	started := func(t *Task) bool { return !t.Started.IsZero() && !t.Canceled && t.Timeout == 0 }
	m.endEach(node, started, unconfirmed(Lost, fmt.Sprintf("%s has been away for %s; the work may still be running there", node, LostAfter)))
}

func (m *Machine) endEach(node string, chosen func(*Task) bool, result Result) {
	for _, t := range slices.SortedFunc(m.OnNode(node), ByAge) {
		if m.tasks.Get(t.ID) != nil && chosen(t) {
			m.end(t, result)
		}
	}
}

// ByAge orders tasks as they were created.
func ByAge(a, b *Task) int { return cmp.Or(len(a.ID)-len(b.ID), strings.Compare(a.ID, b.ID)) }
