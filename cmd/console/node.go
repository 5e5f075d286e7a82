package main

import (
	"context"

	"github.com/spf13/cobra"

	"opsmesh/fsm/roster"
	"opsmesh/mesh/client"
	"opsmesh/tui/labels"
)

func (a *app) nodeCommand() *cobra.Command {
	return group("node", "List, accept, label and remove nodes",
		a.rotateGossipKeyCommand(),
		a.reads("list", "List the nodes", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
			nodes, err := mesh.Nodes(ctx)
			return list(a, nodes, err, "NAME,ROLE,STATE,SINCE,ADDRESS,VERSION,LABELS", func(n roster.Node) []string {
				return []string{n.Name, string(n.Role), string(n.State), clock(n.Since), n.Address, n.Version, joined(labels.Pairs(n.Labels))}
			})
		}),
		a.writes("label NAME KEY=VALUE|KEY- ...", "Set labels, or remove them with KEY-", cobra.MinimumNArgs(2), a.labelNode),
		a.nodeVerb("accept", "accepted", "Let a waiting node in, or vouch for a member's name", (*client.Client).AcceptNode),
		a.nodeVerb("reject", "rejected", "Turn a waiting node away", (*client.Client).RejectNode),
		a.nodeVerb("remove", "removed", "Lock a node out and free its name", (*client.Client).RemoveNode),
	)
}

func (a *app) nodeVerb(verb, done, summary string, do func(*client.Client, context.Context, string) (roster.Node, error)) *cobra.Command {
	return a.writes(verb+" NAME", summary, cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
		node, err := do(mesh, ctx, args[0])
		return show(a, node, err, func() { a.printf("node %s %s", node.Name, done) })
	})
}

func (a *app) labelNode(ctx context.Context, mesh *client.Client, args []string) error {
	change, err := labels.ParseChange(args[1:])
	if err != nil {
		return misuse{err}
	}
	node, err := mesh.LabelNode(ctx, args[0], change)
	return show(a, node, err, func() { a.printf("node %s: %s", node.Name, joined(labels.Pairs(node.Labels))) })
}

func (a *app) rotateGossipKeyCommand() *cobra.Command {
	cmd := a.writes("rotate-gossip-key", "Give all nodes a new gossip key", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
		done, err := mesh.RotateGossipKey(ctx)
		return show(a, done, err, func() { a.printf("The nodes get a new gossip key, each as soon as it is linked.") })
	})
	cmd.Example = "  opsmesh node rotate-gossip-key"
	return cmd
}
