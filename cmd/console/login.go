package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"opsmesh/mesh/client"
)

func (a *app) loginCommand() *cobra.Command {
	cmd := local("login [ADDRESS ...]", "Check a token, and store it as the current context", cobra.ArbitraryArgs, a.login)
	cmd.Long = "Check a token, and store it as the current context.\n" +
		"The token comes from --token, OPSMESH_TOKEN or standard input. --context names the context."
	cmd.Example = "  opsmesh login s1:7400 --context production"
	return cmd
}

func (a *app) login(ctx context.Context, args []string) error {
	target := client.Context{Addresses: append(args, a.addresses...), Token: cmp.Or(a.token, os.Getenv("OPSMESH_TOKEN"))}
	if len(target.Addresses) == 0 {
		return misuse{errors.New("give the address of any node")}
	}
	path, err := client.ConfigPath()
	if err == nil && target.Token == "" {
		target.Token, err = askSecret(ctx, "Token")
	}
	if err != nil {
		return err
	}
	config, err := client.LoadConfig(path)
	if err != nil {
		return err
	}
	mesh, err := client.New(target)
	if err != nil {
		return err
	}
	status, err := mesh.Status(ctx)
	if err != nil {
		return err
	}
	config.Current = cmp.Or(a.context, status.User+"@"+target.Addresses[0])
	config.Contexts[config.Current] = client.Context{Addresses: mesh.Addresses(), Token: strings.TrimSpace(target.Token)}
	return show(a, status, config.Save(path), func() {
		a.printf("Logged in as %s (%s). Context %s is stored in %s.", status.User, joined(status.Roles), config.Current, path)
	})
}

// exitOnInterrupt covers a read from the terminal, which ctx cannot end, and puts the terminal back as it is now.
func exitOnInterrupt(ctx context.Context) (done func() bool) {
	state, err := term.GetState(int(os.Stdin.Fd()))
	return context.AfterFunc(ctx, func() {
		if err == nil {
			_ = term.Restore(int(os.Stdin.Fd()), state) // leaving anyway
		}
		os.Exit(exitInterrupted)
	})
}

// askSecret reads standard input, which at a terminal it prompts for and does not echo.
func askSecret(ctx context.Context, prompt string) (string, error) {
	stdin := int(os.Stdin.Fd())
	if !term.IsTerminal(stdin) {
		return client.ReadText("-")
	}
	defer exitOnInterrupt(ctx)()
	fmt.Fprint(os.Stderr, prompt+": ")
	secret, err := term.ReadPassword(stdin)
	fmt.Fprintln(os.Stderr)
	return string(secret), err
}
