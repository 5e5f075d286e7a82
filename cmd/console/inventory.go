package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"opsmesh/mesh/client"
)

func (a *app) inventoryCommand() *cobra.Command {
	return group("inventory", "Show inventories as they stand",
		a.reads("show NAME", "Print an inventory's hosts, with those from its sources", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			hosts, err := mesh.InventoryHosts(ctx, args[0])
			a.format = cmp.Or(a.format, formatYAML)
			return show(a, hosts, err, nil)
		}),
	)
}
