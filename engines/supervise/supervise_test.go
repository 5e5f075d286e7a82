package supervise_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"opsmesh/engines/supervise"
)

func first(numbers []int) int { return numbers[0] }

func TestAPanicBecomesAnErrorThatSaysWhere(t *testing.T) {
	_, err := supervise.Within(t.Context(), time.Minute, func(context.Context) (int, error) { return first(nil), nil })
	_, panicked := errors.AsType[*supervise.Panic](err)
	if !panicked || !strings.Contains(err.Error(), "supervise_test.first") ||
		!strings.Contains(err.Error(), "out of range") {
		t.Fatalf("got %v", err)
	}
}

func TestWorkThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan int)
		defer close(stuck)
		deaf := func(context.Context) (int, error) { return <-stuck, nil }
		_, err := supervise.Within(t.Context(), time.Minute, deaf)
		if err == nil || err.Error() != "it did not end within 1m0s" {
			t.Errorf("past the limit: %v", err)
		}
		ended, end := context.WithCancel(t.Context())
		end()
		if _, err := supervise.Within(ended, time.Minute, deaf); !errors.Is(err, context.Canceled) {
			t.Errorf("once canceled: %v", err)
		}
	})
}

func TestEachFollowsWhatIsWanted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		wanted, starts, live := map[string]bool{"lasting": true, "brief": false}, map[string]int{}, 0
		locked := func(do func()) { mu.Lock(); defer mu.Unlock(); do() }
		changed := make(chan struct{})
		go supervise.Each(t.Context(), changed, func() (now map[string]bool) {
			locked(func() { now = maps.Clone(wanted) })
			return now
		}, func(ctx context.Context, key string, lasts bool) {
			locked(func() { starts[key]++; live++ })
			if lasts {
				<-ctx.Done()
			}
			locked(func() { live-- })
		})
		time.Sleep(time.Second - 1)
		locked(func() {
			if starts["lasting"] != 1 || starts["brief"] != 10 || live != 1 {
				t.Errorf("starts %v, live %d", starts, live)
			}
			clear(wanted)
		})
		changed <- struct{}{}
		synctest.Wait()
		locked(func() {
			if live != 0 {
				t.Errorf("%d still run", live)
			}
		})
	})
}
