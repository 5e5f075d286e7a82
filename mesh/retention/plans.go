package retention

import (
	"strings"

	"opsmesh/fsm/workflow"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/store"
)

// unusedPlans lists the oldest plans whose runs are all gone, or go with this cut.
func unusedPlans(r *replica.Replica, cutRuns []string) (uses []string, err error) {
	cut := map[string]bool{}
	for _, id := range cutRuns {
		cut[id] = true
	}
	// The plans are read first: the runs of one that is in history are in history too.
	err = replica.Scan(r, workflow.PlanUses, store.Range{}, func(use, _ string) bool {
		uses = append(uses, use)
		return len(uses) < maxRecords
	})
	if err != nil {
		return nil, err
	}
	oldest := ""
	err = replica.Scan(r, workflow.Summaries, store.Range{}, func(key string, run workflow.Summary) bool {
		if !cut[run.ID] {
			oldest = key
		}
		return oldest == ""
	})
	for i, use := range uses {
		if newestRun := use[:strings.LastIndex(use, "/")]; oldest != "" && newestRun >= oldest {
			return uses[:i], err
		}
	}
	return uses, err
}
