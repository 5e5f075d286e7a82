package project

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"opsmesh/fsm/fsmtest"
)

func TestAFetchHoldsUpOnlyTheStepsThatNeedItsTree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slowFetches atomic.Int32
		arrived := make(chan struct{})
		cache := Cache{Dir: t.TempDir(), Fetch: func(ctx context.Context, digest string) ([]byte, error) {
			if digest == Digest([]byte("quick")) {
				return []byte("quick"), nil
			}
			slowFetches.Add(1)
			select {
			case <-arrived:
				return []byte("slow"), nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}}
		start := func(tree string) (outcome chan string, cancel func()) {
			ctx, cancel := context.WithCancel(t.Context())
			outcome = make(chan string, 1)
			go func() {
				if packed, err := cache.load(ctx, Digest([]byte(tree))); err != nil {
					outcome <- err.Error()
				} else {
					outcome <- string(packed)
				}
			}()
			synctest.Wait()
			return outcome, cancel
		}
		fetching, cancelFetching := start("slow")
		impatient, cancelImpatient := start("slow")
		second, _ := start("slow")
		third, _ := start("slow")
		other, _ := start("quick")
		fsmtest.Equal(t, "another tree", <-other, "quick")
		cancelImpatient()
		fsmtest.Equal(t, "a canceled wait", <-impatient, "context canceled")
		fsmtest.Equal(t, "fetches", slowFetches.Load(), 1)

		cancelFetching()
		fsmtest.Equal(t, "a canceled fetch", <-fetching, "context canceled")
		close(arrived)
		fsmtest.Equal(t, "those that waited", <-second+" "+<-third, "slow slow")
		fsmtest.Equal(t, "fetches", slowFetches.Load(), 2)
	})
}
