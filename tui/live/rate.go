package live

import "time"

// Rate counts events in steps of time.
type Rate struct {
	slots [RateSteps]struct {
		step  int64
		count int
	}
}

// The resolution and length of a Rate.
const (
	RateStep  = 5 * time.Second
	RateSteps = 120
)

func stepOf(t time.Time) int64 { return max(RateSteps, t.Unix()/int64(RateStep/time.Second)) }

func (r *Rate) count(t time.Time) {
	step := stepOf(t)
	slot := &r.slots[step%RateSteps]
	if slot.step < step {
		slot.step, slot.count = step, 0
	}
	if slot.step == step {
		slot.count++
	}
}

// Counts gives the counts of the last steps, oldest first.
func (r *Rate) Counts(now time.Time, steps int) []int {
	counts := make([]int, max(0, min(steps, RateSteps)))
	for i := range counts {
		step := stepOf(now) - int64(len(counts)-1-i)
		if slot := r.slots[step%RateSteps]; slot.step == step {
			counts[i] = slot.count
		}
	}
	return counts
}
