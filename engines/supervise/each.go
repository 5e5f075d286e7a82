package supervise

import (
	"context"
	"sync"
	"time"
)

// restartDelay keeps work that ends at once, and is still wanted, from spinning.
const restartDelay = 100 * time.Millisecond

// Each keeps one goroutine running for each key that wanted lists, until ctx ends. It looks again whenever changed is
// signalled. Work whose key goes is canceled, and work that ends while its key is wanted is started again.
func Each[K comparable, V any](ctx context.Context, changed <-chan struct{}, wanted func() map[K]V,
	work func(context.Context, K, V),
) {
	var workers sync.WaitGroup
	defer workers.Wait()
	running, ended := map[K]context.CancelFunc{}, make(chan K)
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	var again <-chan time.Time
	for look := true; ctx.Err() == nil; {
		if look {
			current := wanted()
			for key, stop := range running {
				if _, still := current[key]; !still {
					stop()
				}
			}
			for key, value := range current {
				if running[key] != nil {
					continue
				}
				own, stop := context.WithCancel(ctx)
				running[key] = stop
				workers.Go(func() {
					work(own, key, value)
					select {
					case ended <- key:
					case <-ctx.Done():
					}
				})
			}
		}
		select {
		case key := <-ended:
			running[key]()
			delete(running, key)
			look = false
			if again == nil {
				again = time.After(restartDelay)
			}
		case <-again:
			look, again = true, nil
		case <-changed:
			look = true
		case <-ctx.Done():
		}
	}
}
