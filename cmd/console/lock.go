package main

import (
	"context"

	"github.com/spf13/cobra"

	"opsmesh/fsm/lock"
	"opsmesh/mesh/client"
)

func (a *app) lockCommand() *cobra.Command {
	listLocks := func(ctx context.Context, mesh *client.Client, _ []string) error {
		locks, err := mesh.Locks(ctx)
		return list(a, locks, err, "LOCK,NODE,STATE,RUN,WORKFLOW,STEP,BY,SINCE", func(l lock.Status) []string {
			return []string{l.Name, l.Node, l.State, l.Run, l.Workflow, l.Step, l.User, clock(l.Since)}
		})
	}
	return group("lock", "List the locks of runs and steps",
		a.reads("list", "List who holds each lock, and who waits for it", cobra.NoArgs, listLocks))
}
