package main

import (
	"context"

	"github.com/spf13/cobra"

	"opsmesh/fsm"
	"opsmesh/mesh/client"
)

func (a *app) holdCommand() *cobra.Command {
	showHold := a.reads("show", "Show what was interrupted, and the gates that still wait", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
		hold, err := mesh.Hold(ctx)
		if err != nil {
			return err
		}
		gates, err := mesh.Gates(ctx, false, 0)
		return show(a, hold, err, func() {
			a.printHold(hold)
			for _, g := range gates {
				a.printf("  run %s of %s still waits at gate %s; cancel it if it has gone on since", g.Run, g.Workflow, g.ID)
			}
		})
	})
	release := a.writes("release", "Let automation go on", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
		hold, err := mesh.ReleaseHold(ctx)
		return show(a, hold, err, func() { a.printf("The hold is released.") })
	})
	showHold.Example, release.Example = "  opsmesh hold show", "  opsmesh hold release"
	return group("hold", "Review and release the hold that follows a restore or recovery", showHold, release)
}

func (a *app) printHold(hold fsm.Hold) {
	a.printf("The mesh was %s at %s. It knows of nothing after %s.", hold.Reason, clock(hold.Since), clock(hold.StateOf))
	for _, work := range hold.Interrupted {
		a.printf("  stopped %s", work)
	}
}
