package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"opsmesh/mesh/client"
	"opsmesh/mesh/trust"
	"opsmesh/tui"
)

func (a *app) consoleCommand() *cobra.Command {
	cmd := a.reads("opsmesh", "Operate an opsmesh mesh", nil, func(ctx context.Context, mesh *client.Client, _ []string) error {
		if err := needTerminal("see \"opsmesh --help\" for the commands that scripts can use"); err != nil {
			return err
		}
		mesh.OnStale = nil // the console says so itself
		config := storedConfig()
		options := tui.Options{ReadOnly: a.readOnly, Contexts: config.Contexts}
		// A token from elsewhere may be for another mesh, which must not be shown under the stored one's name.
		if name := cmp.Or(a.context, config.Current); sameMesh(cmp.Or(a.token, os.Getenv("OPSMESH_TOKEN")), config.Contexts[name].Token) {
			options.Context = name
		}
		return tui.Run(ctx, mesh, options)
	})
	cmd.Long = "Run bare, opsmesh opens the console. With a command, it is a client for scripts."
	cmd.Example = "  opsmesh demo\n  opsmesh --context production --read-only\n  source <(opsmesh completion bash)"
	return cmd
}

// storedConfig is empty if there is none that can be read.
func storedConfig() (config client.Config) {
	if path, err := client.ConfigPath(); err == nil {
		config, _ = client.LoadConfig(path)
	}
	return config
}

func sameMesh(override, stored string) bool {
	pin, _ := trust.PinIn(strings.TrimSpace(cmp.Or(override, stored)))
	storedPin, err := trust.PinIn(stored)
	return err == nil && pin == storedPin
}

func needTerminal(advice string) error {
	if toTerminal && term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	return errors.New("the console needs a terminal; " + advice)
}
