//go:build unix

package main

import (
	"math"
	"syscall"
)

// dataLimit is what ulimit -d and systemd's LimitDATA set.
func dataLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_DATA, &limit) != nil {
		return math.MaxUint64
	}
	return uint64(limit.Cur) //nolint:unconvert // signed on some systems
}
