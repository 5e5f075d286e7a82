package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"opsmesh/fsm/schedule"
	"opsmesh/mesh/client"
)

func (a *app) scheduleCommand() *cobra.Command {
	return group("schedule", "Show when schedules fire",
		a.reads("list", "List the schedules' last and next times", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
			schedules, err := mesh.Schedules(ctx)
			return list(a, schedules, err, "NAME,WORKFLOW,ENABLED,NEXT,LAST,RUN,PROBLEM", func(s schedule.Status) []string {
				return []string{s.Name, s.Workflow, strconv.FormatBool(s.Enabled), clock(s.Next), clock(s.Last), s.LastRun, s.Problem}
			})
		}),
	)
}
