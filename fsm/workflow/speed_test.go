package workflow_test

import (
	"fmt"
	"testing"

	"opsmesh/fsm"
	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/workflow"
)

// BenchmarkShortRuns is a replica's share of 200 runs of ten steps, with the records that it would store.
func BenchmarkShortRuns(b *testing.B) {
	const runs, steps = 200, 10
	r := fsmtest.New(b, "a1")
	chain := "kind: Workflow\nname: pings\nsteps:\n"
	for i := 1; i < steps; i++ {
		chain += fmt.Sprintf("  s%d: {function: test.ping, target: a1, on_success: [s%d]}\n", i, i+1)
	}
	r.Apply(chain + fmt.Sprintf("  s%d: {function: test.ping, target: a1}\n", steps))
	for range runs {
		fsmtest.Must(r, fsm.StartRun, workflow.Launch{Workflow: "pings"})
		for range steps {
			r.Finish(r.Pending()[0], 0)
		}
	}
	for b.Loop() {
		state := fsm.New()
		for i, entry := range r.Log {
			if _, err := state.Apply(entry); err != nil {
				b.Fatal(err)
			}
			if state.Ledger.TakeEffects(); i%500 == 0 {
				state.Ledger.TakeWrites()
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*runs*steps), "ns/step")
}
