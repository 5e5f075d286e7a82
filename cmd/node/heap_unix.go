//go:build unix

package main

import (
	"math"
	"syscall"
)

// dataLimit is three quarters of what ulimit -d and systemd's LimitDATA set, since they also count the memory that
// Go has given back.
func dataLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_DATA, &limit) != nil {
		return math.MaxUint64
	}
	return uint64(limit.Cur) / 4 * 3 //nolint:unconvert // signed on some systems
}
