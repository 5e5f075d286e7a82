package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec"
	"opsmesh/mesh/client"
)

func (a *app) ipCommand() *cobra.Command {
	return group("ip", "Validate addresses, and read the results",
		a.addAddressesCommand(),
		a.listAddressesCommand(),
		a.reads("show ADDRESS", "Show an address and each of its checks", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			address, err := mesh.Address(ctx, args[0])
			return show(a, address, err, func() { a.printAddress(address) })
		}),
		a.reads("history ADDRESS", "List an address's attempts, newest first", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			return a.printAttempts(mesh.AddressHistory(ctx, args[0]))
		}),
		a.reads("status", "Count the addresses, and show what the queues and validators are doing", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
			status, err := mesh.ValidationStatus(ctx)
			return show(a, status, err, func() { a.printValidationStatus(status) })
		}),
		filtered(a.writes, "recheck", "Queue finished addresses again", func(ctx context.Context, mesh *client.Client, filter ipqueue.Filter) error {
			receipt, err := mesh.RecheckAddresses(ctx, filter)
			return a.printReceipt(receipt, err)
		}),
		a.exportAddressesCommand(),
		filtered(a.writes, "cancel", "Take unfinished addresses out of validation", func(ctx context.Context, mesh *client.Client, filter ipqueue.Filter) error {
			receipt, err := mesh.CancelAddresses(ctx, filter)
			return show(a, receipt, err, func() { a.printf("%d canceled", receipt.Changed) })
		}),
		a.pauseCommand("pause", "Stop claiming addresses", true),
		a.pauseCommand("resume", "Overrule what holds the queue, and take back nodes that were set aside", false),
	)
}

// filtered makes a command on the addresses that its arguments and flags select.
func filtered(command func(string, string, cobra.PositionalArgs, handler) *cobra.Command, verb, summary string,
	run func(context.Context, *client.Client, ipqueue.Filter) error,
) *cobra.Command {
	var filter ipqueue.Filter
	cmd := command(verb+" [ADDRESS|CIDR|RANGE ...]", summary, cobra.ArbitraryArgs, func(ctx context.Context, mesh *client.Client, args []string) error {
		filter.Addresses = args
		return run(ctx, mesh, filter)
	})
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", "only those in this state: "+joined(ipqueue.States))
	cmd.Flags().StringVar((*string)(&filter.Result), "result", "", "only those with this result: "+joined(ipqueue.Verdicts))
	return cmd
}

func (a *app) listAddressesCommand() *cobra.Command {
	var as string
	cmd := filtered(a.reads, "list", "List addresses", func(ctx context.Context, mesh *client.Client, filter ipqueue.Filter) error {
		if as != "" {
			return a.exportAddresses(ctx, mesh, filter, as)
		}
		return a.printAddresses(mesh.ListAddresses(ctx, filter, client.Page{Brief: a.format == formatText}))
	})
	cmd.Flags().StringVar(&as, "format", "", "csv or json, as export writes them")
	return cmd
}

func (a *app) exportAddressesCommand() *cobra.Command {
	var as string
	cmd := filtered(a.reads, "export", "Write results as CSV or JSON", func(ctx context.Context, mesh *client.Client, filter ipqueue.Filter) error {
		return a.exportAddresses(ctx, mesh, filter, cmp.Or(as, string(a.format)))
	})
	cmd.Flags().StringVar(&as, "format", "", "csv (the default), or json, which has every check")
	cmd.Example = "  opsmesh ip export --result pass > good.csv\n  opsmesh ip export 127.0.10.0/24 --format json"
	return cmd
}

func (a *app) exportAddresses(ctx context.Context, mesh *client.Client, filter ipqueue.Filter, as string) error {
	if err := spec.OneOf("the format", client.ExportFormat(as), client.ExportCSV, client.ExportJSON); err != nil {
		return misuse{err}
	}
	_, err := mesh.ExportAddresses(ctx, verbatimOutput{a}, filter, client.ExportFormat(as))
	return err
}

type verbatimOutput struct{ *app }

func (v verbatimOutput) Write(text []byte) (int, error) {
	v.printVerbatim(string(text))
	return len(text), nil
}

func (a *app) pauseCommand(verb, summary string, paused bool) *cobra.Command {
	var validation string
	cmd := a.writes(verb, summary, cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
		queues, err := mesh.PauseQueue(ctx, validation, paused)
		return show(a, queues, err, func() { a.printQueues(queues) })
	})
	cmd.Flags().StringVar(&validation, "validation", "", "only this Validation's queue")
	return cmd
}
