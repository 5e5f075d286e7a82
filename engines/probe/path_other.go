//go:build !linux

package probe

import (
	"context"
	"net/netip"

	"opsmesh/fsm/task"
)

func (origin) traceroute(context.Context, netip.Addr) task.Path { return task.Path{Hops: []string{}} }

func (origin) knownMTU(context.Context, netip.Addr) int { return 0 }
