// Package retry says how long an engine waits before it calls a failing service again.
package retry

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"opsmesh/fsm/spec/param"
)

// Backoff doubles with each failure running, from first up to most. It takes off up to half at random, so that
// callers which failed together do not return together.
func Backoff(first, most time.Duration, failures int) time.Duration {
	wait := param.Backoff(param.Duration(first), failures, most)
	return wait/2 + rand.N(wait/2)
}

// After is the wait that an answer's Retry-After asks for, in seconds or as a date, up to most.
func After(header http.Header, most time.Duration) time.Duration {
	value := header.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return min(max(0, time.Until(at)), most)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // absent, mostly
	return min(time.Duration(seconds)*time.Second, most)
}
