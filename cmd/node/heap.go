package main

import "runtime"

// heapFloor is how far a server's heap may grow before it is collected. What is live in it is so little that Go would
// otherwise collect it a hundred times a second under load.
const heapFloor = 32 << 20

// raiseHeapFloor holds a block that the collector counts, but that takes no memory, since it is never touched.
func raiseHeapFloor() (release func()) {
	ballast := make([]byte, heapFloor)
	return func() { runtime.KeepAlive(ballast) }
}
