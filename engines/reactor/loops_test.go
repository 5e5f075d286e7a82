package reactor_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/job"
	"opsmesh/fsm/reaction"
	"opsmesh/fsm/watch"
)

func (m *mesh) fired() (total int) {
	for _, rule := range m.Reactions.List() {
		total += int(rule.Fired)
	}
	return total
}

// finishAll ends all tasks, and those that follow from them.
func (m *mesh) finishAll() {
	for m.react(); len(m.Pending()) > 0; m.react() {
		for _, t := range m.Pending() {
			m.Finish(t, 0)
		}
	}
}

func TestALoopThatGrowsInBreadthIsStoppedAndReportedOnce(t *testing.T) {
	m := newMesh(t, `sources: [opsmesh.bus: {tag: mesh/job/*/ret/*}]
execution_strategy: parallel
rules: [{name: r, condition: true, action: {exec: {function: test.ping, target: "*"}}}]
---
kind: Rulebook
name: observer
sources: [opsmesh.bus: {tag: mesh/job/*/finished}]
rules: [{name: r, condition: true, action: {none: }}]`)
	fsmtest.Must(m.Rig, fsm.StartJob, job.Request{Target: "a", Function: "test.ping"})
	m.finishAll()
	rules := m.Reactions.List()
	fsmtest.Equal(t, "fired", rules[0].Fired, 101)
	fsmtest.Equal(t, "failing", rules[0].Failing, true)
	fsmtest.Equal(t, "reports", len(m.Tagged("mesh/rule/*/looped")), 1)
	m.reported(reaction.Looped, "their own consequences 100 times")
	fsmtest.Equal(t, "jobs seen by the other rulebook", rules[1].Fired, 102)
}

func TestManyConsequencesOfOneEventAreNoLoop(t *testing.T) {
	const rules = `- {name: r%d, condition: event.tag == "in", action: {post_event: {tag: out, event: {}}}}` + "\n"
	text := "sources: [opsmesh.bus: {tag: '*'}]\nmatch_multiple_rules: true\nrules:\n"
	for i := range 2000 {
		text += fmt.Sprintf(rules, i)
	}
	m := newMesh(t, text+`- {name: each, condition: event.tag == "out", action: {none: }}`)
	m.publish("{}")
	fsmtest.Must(m.Rig, fsm.React, m.decide())
	fsmtest.Equal(t, "all were started in one log entry", m.fired() == 2000, false)
	m.react()
	fsmtest.Equal(t, "fired", m.fired(), 4000)
	for i, e := range m.Tagged("mesh/rule/book/fired")[:2000] {
		var fired reaction.Reaction
		fsmtest.Equal(t, "JSON", json.Unmarshal(e.Data, &fired), nil)
		fsmtest.Equal(t, "order", fired.Rule, fmt.Sprint("r", i))
	}
}

const onBeacon = `hosts: localhost
sources: [opsmesh.bus: {tag: mesh/beacon/*}]
rules: [{name: r, condition: true, action: {exec: {run: work}}}]
---
{kind: Beacon, name: conf, target: a, inotify: {files: {/etc/app: }}}`

// change is a beacon's event, as a node sends it while the task with that chain runs.
func (m *mesh) change(during core.Chain) {
	node, _ := m.Nodes.Get("a")
	notice := watch.Notice{Subject: "/etc/app", Data: json.RawMessage("{}")}
	m.deliver("a", fsm.NodeEvent{Watch: m.Watches.Of(node)[0].Key, Notice: notice, After: during})
	m.react()
}

// echo ends each job with a change, until there is none left or so many changes have been made.
func (m *mesh) echo(changes int) (made int) {
	for ; made < changes && len(m.Pending()) > 0; made++ {
		running := m.Pending()[0]
		m.change(running.Chain)
		m.Finish(running, 0)
	}
	return made
}

func TestALoopThroughABeaconIsStopped(t *testing.T) {
	m := newMesh(t, onBeacon)
	m.change(core.Chain{})
	for range 3 {
		m.echo(100)
		m.wait(time.Minute)
	}
	fsmtest.Equal(t, "fired", m.fired(), reaction.MaxDepth)
	m.reported(reaction.Looped, "8 reactions in a row")
	m.wait(2 * time.Hour)
	fsmtest.Equal(t, "notes left", len(m.Reactions.Memory()), 0)
	m.change(core.Chain{})
	m.working("a")
}

func TestAStormThroughABeaconLosesNothing(t *testing.T) {
	for length := 1; length < 30; length++ {
		m := newMesh(t, onBeacon)
		for made := 0; made < length; {
			m.change(core.Chain{})
			made += 1 + m.echo(length-made-1)
		}
		m.finishAll()
		m.wait(time.Minute)
		m.finishAll()
		fsmtest.Equal(t, "fired", m.fired(), length)
		fsmtest.Equal(t, "reports of a loop", len(m.Tagged("mesh/rule/*/looped")), 0)
	}
}
