// Package tui is the console.
package tui

import (
	"context"

	"opsmesh/mesh/client"
)

// Options adjust the console.
type Options struct {
	// ReadOnly refuses every action that would change the mesh.
	ReadOnly bool
}

// Run shows the console until the user quits or ctx ends.
func Run(ctx context.Context, mesh *client.Client, _ Options) error {
	_, err := mesh.Status(ctx)
	return err
}
