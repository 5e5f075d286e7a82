package ipqueue_test

import (
	"math"
	"testing"

	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/task"
)

const first, second = "127.1.0.1", "127.1.0.2"

func TestVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		world
		outcome, reason string
	}{
		"all pass":         {world{}, "pass", "$"},
		"one site blocked": {world{failing: []string{"west"}}, "partial", "inbound-west tcp 127.1.0.1:80: as told$"},
		"egress blocked":   {world{failing: []string{"v1"}}, "partial", "egress tcp"},
		"none pass":        {world{failing: []string{"v1", "east", "west"}}, "fail", "no check passed"},
		"another address":  {world{seenAs: "127.255.0.1"}, "fail", "self-check: seen as 127.255.0.1"},
		"silent site": {world{silent: []string{"east"}}, "partial",
			"inbound-east was silent: node east reported 0 of 1"},
		"silent validator": {world{silent: []string{"v1"}}, "self_check", "$"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "mock", oneValidator, twoSites)
			r.add(first)
			r.play("v1", c.world)
			r.expect(first, c.outcome, c.reason)
		})
	}
}

func TestWithoutSitesEgressDecides(t *testing.T) {
	r := newRig(t, "mock", oneValidator)
	r.add(first, second)
	r.expect(r.play("v1", world{}), "pass", "")
	r.expect(r.play("v1", world{failing: []string{"v1"}}), "fail", "no check passed")
}

func TestSitesWaitForTheSelfCheck(t *testing.T) {
	r := newRig(t, "mock", oneValidator, twoSites)
	r.add(first)
	fsmtest.Equal(t, "tasks before", len(r.Pending()), 1)
	r.find(r.task("v1"), task.Finding{SelfCheck: &task.SelfCheck{Success: true, Detected: second}})
	fsmtest.Equal(t, "tasks after a success that names another address", len(r.Pending()), 1)
}

func TestOnlyExpectedChecksCountAndEachOnce(t *testing.T) {
	r := newRig(t, "mock", oneValidator, twoSites)
	r.add(first)
	hold := r.task("v1")
	r.seenAs(hold, first)
	r.checks(r.task("east"), false)
	r.checks(r.task("east"), true)
	r.find(hold, task.Finding{Check: &task.Check{Type: "tcp", Target: "elsewhere", Success: true}})
	r.find(hold, task.Finding{Check: &task.Check{Type: "tcp", Target: "tcp://127.0.0.1:1", LatencyMS: math.NaN()}})
	a := r.address(first)
	fsmtest.Equal(t, "checks", a.Checks, []task.Check{{Source: "inbound-east", Type: "tcp", Target: first + ":80",
		Cause: task.CauseOther, Reason: "as told"}})
	fsmtest.Equal(t, "complete", []bool{a.Sources[0].Complete, a.Sources[1].Complete, a.Sources[2].Complete},
		[]bool{false, true, false})
}

func TestResultsOfAnOlderAttemptNeverCount(t *testing.T) {
	r := newRig(t, "mock", twoValidators, twoSites)
	r.add(first)
	oldHold := r.task("v1")
	r.seenAs(oldHold, first)
	oldProbe := r.task("east")
	r.Lose("v1")
	r.Pass(0)
	r.seenAs(r.task("v2"), first)
	r.checks(oldProbe, false)
	r.checks(oldHold, false)
	a := r.address(first)
	fsmtest.Equal(t, "attempt and checks", []int{a.Attempt, len(a.Checks)}, []int{2, 0})
}

func TestFailuresDoNotCountIfTheValidatorBrokeDown(t *testing.T) {
	r := newRig(t, "mock", twoValidators, twoSites)
	r.add(first)
	hold := r.task("v1")
	r.seenAs(hold, first)
	r.checks(hold, true)
	r.checks(r.task("east"), false)
	r.checks(r.task("west"), false)
	r.end(hold, task.Lost, false)
	fsmtest.Equal(t, "validator of the next attempt", r.address(first).Validator, "v2")
}

func TestSilentEcho(t *testing.T) {
	t.Run("that answers others fails the address", func(t *testing.T) {
		r := newRig(t, "mock", twoValidators)
		r.add(first)
		r.play("v1", world{seenAs: "nobody"})
		r.play("v2", world{seenAs: "nobody"})
		r.expect(first, "fail", "answers other addresses")
	})
	t.Run("that answered others only earlier blocks it", func(t *testing.T) {
		r := newRig(t, "mock", twoValidators)
		r.add(first, second)
		r.play("v2", world{})
		for _, validator := range []string{"v1", "v2", "v1"} {
			r.play(validator, world{seenAs: "nobody", echoDown: true})
		}
		r.expect(first, "blocked", "no IP echo answered")
	})
	t.Run("is proven by later addresses where a validator has no way out of its own", func(t *testing.T) {
		r := newRig(t, "mock", oneValidator)
		r.add(first)
		for range 2 {
			r.add(second)
			r.play("v1", world{seenAs: "nobody", echoDown: true})
			r.play("v1", world{})
		}
		r.play("v1", world{seenAs: "nobody", echoDown: true})
		r.expect(first, "fail", "answers other addresses")
	})
}

func TestOwnTroubleBlocksAfterThreeAttempts(t *testing.T) {
	r := newRig(t, "mock", oneValidator)
	r.add(first)
	r.Report(r.task("v1"), task.Report{Result: new(task.Failure(task.Broken, "cannot send ICMP"))})
	r.end(r.task("v1"), task.Lost, false)
	r.Pass(2 * window)
	r.expect(first, "blocked", "v1: no self-check was reported in time")
	r.Flush()
	fsmtest.Equal(t, "attempts kept", len(r.Store["address-attempts"]), ipqueue.MaxAttempts)
	fsmtest.Equal(t, "paused by one address", r.queue().Paused, false)
}
