package link

import (
	"sync"
	"time"

	"opsmesh/fsm/core"
)

// echoes knows the work of rules on the node, of which a beacon's event may be the echo.
type echoes struct {
	mu      sync.Mutex
	running map[string]core.Chain // by task
	last    core.Chain
	ended   time.Time
}

// during notes a task until the function that it returns is called.
func (e *echoes) during(id string, chain core.Chain) (end func()) {
	if chain.Depth == 0 {
		return func() {}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.running == nil {
		e.running = map[string]core.Chain{}
	}
	e.running[id] = chain
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.running, id)
		e.last, e.ended = chain, time.Now()
	}
}

// chain is that of the shallowest task that runs, or else of the last one if it has ended within the span.
func (e *echoes) chain(within time.Duration) (found core.Chain) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, chain := range e.running {
		if found.Depth == 0 || chain.Depth < found.Depth {
			found = chain
		}
	}
	if found.Depth == 0 && time.Since(e.ended) < within {
		found = e.last
	}
	return core.Chain{Cause: found.Cause, Depth: found.Depth}
}
