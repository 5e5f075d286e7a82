package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"opsmesh/fsm/gate"
	"opsmesh/mesh/client"
)

func (a *app) gateCommand() *cobra.Command {
	var all bool
	listGates := a.reads("list", "List the pending gates", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
		gates, err := mesh.Gates(ctx, all, 0)
		return list(a, gates, err, "ID,STATE,RUN,WORKFLOW,STEP,ASKED BY,APPROVALS,EXPIRES,MESSAGE", func(g gate.Gate) []string {
			return []string{g.ID, string(g.State), g.Run, g.Workflow, g.Step, g.RequestedBy, approvals(g), clock(g.Deadline), g.Message}
		})
	})
	listGates.Flags().BoolVar(&all, "all", false, "also list the gates that are closed")
	return group("gate", "List, approve and reject gates", listGates,
		a.decideCommand("approve", "Approve a gate", true),
		a.decideCommand("reject", "Reject a gate, which fails its step", false),
	)
}

func approvals(g gate.Gate) string { return fmt.Sprintf("%d/%d", g.Approvals(), g.Quorum) }

func (a *app) decideCommand(verb, summary string, approved bool) *cobra.Command {
	vote := gate.Vote{Approved: approved}
	cmd := a.writes(verb+" ID", summary, cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
		vote.Gate = args[0]
		g, err := mesh.Decide(ctx, vote)
		return show(a, g, err, func() { a.printf("gate %s of run %s is %s, with %s approvals", g.ID, g.Run, g.State, approvals(g)) })
	})
	cmd.Flags().StringVarP(&vote.Comment, "message", "m", "", "a comment to keep with the decision")
	return cmd
}
