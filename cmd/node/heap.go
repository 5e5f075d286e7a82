package main

import (
	"math"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// heapFloor is how far a server's heap may grow before it is collected. What is live in it is so little that Go
	// would otherwise collect it a hundred times a second under load.
	heapFloor = 32 << 20
	// heapShare is the part of a cap on memory at which garbage is collected, whatever is live.
	heapShare = 0.5
)

// raiseHeapFloor holds a block that the collector counts, but that takes no memory, since it is never touched.
func raiseHeapFloor() (release func()) {
	ballast := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(ballast) }
}

// heedMemoryCap tells the collector of the process's cap, unless GOMEMLIMIT is set. It would otherwise let the heap
// grow to twice what is live, and past the cap.
func heedMemoryCap() {
	lowest := dataLimit()
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := provider(); err == nil {
			lowest = min(lowest, limit)
		}
	}
	if lowest < math.MaxInt64 {
		// Only a bad AUTOMEMLIMIT fails this, and leaves the collector as it was.
		_, _ = memlimit.Set(memlimit.WithProvider(memlimit.Limit(lowest)), memlimit.WithRatio(heapShare))
	}
}
