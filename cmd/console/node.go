package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"opsmesh/fsm/roster"
	"opsmesh/mesh/client"
)

func (a *app) nodeCommand() *cobra.Command {
	return group("node", "List, accept, label and remove nodes",
		a.rotateGossipKeyCommand(),
		a.reads("list", "List the nodes", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
			nodes, err := mesh.Nodes(ctx)
			return list(a, nodes, err, "NAME,ROLE,STATE,SINCE,ADDRESS,VERSION,LABELS", func(n roster.Node) []string {
				return []string{n.Name, string(n.Role), string(n.State), clock(n.Since), n.Address, n.Version, labelText(n.Labels)}
			})
		}),
		a.writes("label NAME KEY=VALUE|KEY- ...", "Set labels, or remove them with KEY-", cobra.MinimumNArgs(2), a.labelNode),
		a.nodeVerb("accept", "accepted", "Let a waiting node in, or vouch for a member's name", (*client.Client).AcceptNode),
		a.nodeVerb("reject", "rejected", "Turn a waiting node away", (*client.Client).RejectNode),
		a.nodeVerb("remove", "removed", "Lock a node out and free its name", (*client.Client).RemoveNode),
	)
}

func (a *app) nodeVerb(verb, done, summary string, do func(*client.Client, context.Context, string) (roster.Node, error)) *cobra.Command {
	cmd := a.writes(verb+" NAME", summary, cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
		node, err := do(mesh, ctx, args[0])
		return show(a, node, err, func() { a.printf("node %s %s", node.Name, done) })
	})
	cmd.Example = "  opsmesh node " + verb + " web-01"
	return cmd
}

func labelText(labels roster.Labels) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return joined(pairs)
}

func (a *app) labelNode(ctx context.Context, mesh *client.Client, args []string) error {
	change := roster.Relabel{Set: roster.Labels{}}
	for _, arg := range args[1:] {
		if key, value, ok := strings.Cut(arg, "="); ok {
			change.Set[key] = value
		} else if key, ok := strings.CutSuffix(arg, "-"); ok {
			change.Remove = append(change.Remove, key)
		} else {
			return misuse{fmt.Errorf("write %[1]s=VALUE to set the label, or %[1]s- to remove it", arg)}
		}
	}
	node, err := mesh.LabelNode(ctx, args[0], change)
	return show(a, node, err, func() { a.printf("node %s: %s", node.Name, labelText(node.Labels)) })
}
