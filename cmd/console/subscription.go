package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"opsmesh/fsm/subscription"
	"opsmesh/mesh/client"
)

func (a *app) subscriptionCommand() *cobra.Command {
	return group("subscription", "Show deliveries, and redeliver dead letters",
		a.reads("list", "List the subscriptions' lag and problems", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
			statuses, err := mesh.Subscriptions(ctx)
			return list(a, statuses, err, "NAME,SEQ,LAG,DEAD LETTERS,LOST,PROBLEM", func(s subscription.Status) []string {
				return []string{
					s.Name, strconv.FormatUint(s.Delivered, 10), strconv.FormatUint(s.Lag, 10), strconv.Itoa(s.DeadLetters),
					strconv.FormatUint(s.Lost, 10), s.Problem,
				}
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
