package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"opsmesh/fsm/schedule"
	"opsmesh/fsm/subscription"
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

func (a *app) subscriptionCommand() *cobra.Command {
	return group("subscription", "Show deliveries, and redeliver dead letters",
		a.reads("list", "List the subscriptions' lag and problems", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
			statuses, err := mesh.Subscriptions(ctx)
			return list(a, statuses, err, "NAME,SEQ,LAG,DEAD LETTERS,PROBLEM", func(s subscription.Status) []string {
				return []string{s.Name, strconv.FormatUint(s.Delivered, 10), strconv.FormatUint(s.Lag, 10), strconv.Itoa(s.DeadLetters), s.Problem}
			})
		}),
		a.reads("dead-letters NAME", "List the events that a subscription gave up on", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			letters, err := mesh.DeadLetters(ctx, args[0])
			return list(a, letters, err, "SEQ,TAG,GIVEN UP,ATTEMPTS,REASON", func(l subscription.DeadLetter) []string {
				return []string{strconv.FormatUint(l.Event.Seq, 10), l.Event.Tag, clock(l.Time), strconv.Itoa(l.Attempts), l.Reason}
			})
		}),
		a.writes("redeliver NAME", "Try each dead letter once more", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			status, err := mesh.Redeliver(ctx, args[0])
			return show(a, status, err, func() { a.printf("redelivering %d dead letters", status.DeadLetters) })
		}),
	)
}
