package ipqueue

import (
	"fmt"
	"strings"

	"opsmesh/fsm/task"
)

// faultsNamed bounds the failed checks that a reason spells out.
const faultsNamed = 3

// outcome is where an attempt leaves its address: done, canceled, or queued for another attempt.
type outcome struct {
	State   State
	Verdict Verdict
	Reason  string
}

func verdict(v Verdict, reason string) outcome {
	return outcome{State: Done, Verdict: v, Reason: reason}
}

// retry is the outcome of the mesh's own trouble, which says nothing about the address.
func retry(reason string) outcome { return outcome{State: Queued, Reason: reason} }

func judge(checks []task.Check, sources []source) outcome {
	var faults []string
	failed := 0
	for _, check := range checks {
		if check.Success {
			continue
		}
		if failed++; failed <= faultsNamed {
			faults = append(faults, fmt.Sprintf("%s %s %s: %s", check.Source, check.Type, check.Target, check.Reason))
		}
	}
	if failed > faultsNamed {
		faults = append(faults, fmt.Sprintf("%d more checks failed", failed-faultsNamed))
	}
	for _, s := range sources {
		if !s.complete() {
			faults = append(faults, fmt.Sprintf("%s was silent: node %s reported %d of %d checks in time", s.Name, s.Node, s.Reported, len(s.Probe.Checks)))
		}
	}
	switch reason := strings.Join(faults, "; "); {
	case len(faults) == 0:
		return verdict(Pass, "")
	case len(checks) == 0:
		return retry(reason)
	case failed == len(checks):
		return verdict(Fail, "no check passed: "+reason)
	default:
		return verdict(Partial, reason)
	}
}
