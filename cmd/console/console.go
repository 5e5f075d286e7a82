package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"opsmesh/mesh/client"
	"opsmesh/tui"
)

func (a *app) consoleCommand() *cobra.Command {
	cmd := a.reads("opsmesh", "Operate an opsmesh mesh", nil, func(ctx context.Context, mesh *client.Client, _ []string) error {
		if err := needTerminal("see \"opsmesh --help\" for the commands that scripts can use"); err != nil {
			return err
		}
		return a.openConsole(ctx, mesh)
	})
	cmd.Long = "Run bare, opsmesh opens the console. With a command, it is a client for scripts."
	return cmd
}

func needTerminal(advice string) error {
	if toTerminal && term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	return errors.New("the console needs a terminal; " + advice)
}

func (a *app) openConsole(ctx context.Context, mesh *client.Client) error {
	mesh.OnStale = nil // the console says so itself
	return tui.Run(ctx, mesh, tui.Options{ReadOnly: a.readOnly})
}
