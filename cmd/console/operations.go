package main

import (
	"context"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"opsmesh/fsm"
	"opsmesh/mesh/client"
	"opsmesh/mesh/store"
)

func (a *app) backupCommand() *cobra.Command {
	var noKey bool
	cmd := a.reads("backup FILE", "Save the whole mesh to a file, while it works", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
		received := &meter{app: a, noted: time.Now()}
		if err := store.ReplaceFile(args[0], 0o600, func(file *os.File) error { return mesh.Backup(ctx, file, !noKey, received) }); err != nil {
			return err
		}
		if noKey {
			a.notef("Saved %s without the root key. To restore it you also need root.key from a server's data folder.", args[0])
		} else {
			a.notef("Saved %s. It holds the root key, so it is a credential: whoever has it can read every secret and pose as a server.", args[0])
		}
		return show(a, savedBackup{File: args[0], RootKey: !noKey}, nil, func() {})
	})
	cmd.Example = "  opsmesh backup mesh.backup"
	cmd.Flags().BoolVar(&noKey, "no-key", false, "leave the root key out")
	return cmd
}

type savedBackup struct {
	File    string `json:"file"`
	RootKey bool   `json:"root_key"`
}

// meter says every two seconds how much has been written to it.
type meter struct {
	*app
	bytes uint64
	noted time.Time
}

func (m *meter) Write(p []byte) (int, error) {
	if m.bytes += uint64(len(p)); time.Since(m.noted) > 2*time.Second {
		m.noted = time.Now()
		m.notef("%s received", humanize.IBytes(m.bytes))
	}
	return len(p), nil
}

func (a *app) digestCommand() *cobra.Command {
	cmd := a.reads("digest", "Hash one server's state, to compare it with another's", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
		digest, err := mesh.Digest(ctx)
		return show(a, digest, err, func() { a.printf("%s at index %d: %s %s", digest.Node, digest.Index, digest.Log, digest.State) })
	})
	cmd.Example = "  opsmesh digest --addr s2"
	return cmd
}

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

func (a *app) rotateGossipKeyCommand() *cobra.Command {
	cmd := a.writes("rotate-gossip-key", "Give all nodes a new gossip key", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
		done, err := mesh.RotateGossipKey(ctx)
		return show(a, done, err, func() { a.printf("The nodes get a new gossip key, each as soon as it is linked.") })
	})
	cmd.Example = "  opsmesh node rotate-gossip-key"
	return cmd
}
