package main

import (
	"bytes"
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec/check"
	"opsmesh/mesh/client"
)

func (a *app) ipCommand() *cobra.Command {
	return group("ip", "Validate addresses, and read the results",
		a.addAddressesCommand(),
		a.filtered(a.reads, "list", "List addresses", a.listAddresses),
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
		a.filtered(a.writes, "recheck", "Queue finished addresses again", func(ctx context.Context, mesh *client.Client, s selection) error {
			return a.printReceipt(mesh.RecheckAddresses(ctx, s.Filter))
		}),
		a.exportAddressesCommand(),
		a.filtered(a.writes, "cancel", "Take unfinished addresses out of validation", func(ctx context.Context, mesh *client.Client, s selection) error {
			receipt, err := mesh.CancelAddresses(ctx, s.Filter)
			return show(a, receipt, err, func() { a.printf("%d canceled", receipt.Changed) })
		}),
		a.pauseCommand("pause", "Stop claiming addresses", true),
		a.pauseCommand("resume", "Overrule what holds the queue, and take back nodes that were set aside", false),
	)
}

// selection is the addresses that a command's arguments and flags select, and its --format.
type selection struct {
	ipqueue.Filter
	as client.ExportFormat
}

func (a *app) filtered(command func(string, string, cobra.PositionalArgs, handler) *cobra.Command, verb, summary string,
	run func(context.Context, *client.Client, selection) error,
) *cobra.Command {
	var s selection
	cmd := command(verb+" [ADDRESS|CIDR|RANGE ...]", summary, cobra.ArbitraryArgs, func(ctx context.Context, mesh *client.Client, args []string) error {
		if err := check.OneOf("the format", s.as, client.ExportCSV, client.ExportJSON); err != nil {
			return misuse{err}
		}
		if s.Addresses = args; s.as == client.ExportJSON {
			a.format = formatJSON
		}
		return run(ctx, mesh, s)
	})
	cmd.Flags().StringVar((*string)(&s.as), "format", "", "json, or for a list of addresses csv")
	cmd.Flags().StringVar((*string)(&s.State), "state", "", "only those in this state: "+joined(ipqueue.States))
	cmd.Flags().StringVar((*string)(&s.Result), "result", "", "only those with this result: "+joined(ipqueue.Verdicts))
	return cmd
}

func (a *app) exportAddressesCommand() *cobra.Command {
	cmd := a.filtered(a.reads, "export", "Write results as CSV, or as JSON with every check", a.exportAddresses)
	cmd.Example = "  opsmesh ip export --result pass > good.csv\n  opsmesh ip export 127.0.10.0/24 --format json"
	return cmd
}

func (a *app) exportAddresses(ctx context.Context, mesh *client.Client, s selection) error {
	_, err := mesh.ExportAddresses(ctx, &linePrinter{app: a}, s.Filter, cmp.Or(s.as, client.ExportFormat(a.format)))
	return err
}

// linePrinter prints only whole lines, since a write may end within a character, whose halves are not safe to show.
type linePrinter struct {
	app     *app
	unended []byte
}

func (p *linePrinter) Write(text []byte) (int, error) {
	p.unended = append(p.unended, text...)
	end := bytes.LastIndexByte(p.unended, '\n') + 1
	p.app.printVerbatim(string(p.unended[:end]))
	p.unended = p.unended[end:]
	return len(text), nil
}

func (a *app) listAddresses(ctx context.Context, mesh *client.Client, s selection) error {
	if s.as == client.ExportCSV {
		return a.exportAddresses(ctx, mesh, s)
	}
	return a.printAddresses(mesh.ListAddresses(ctx, s.Filter, client.Page{Brief: a.format == formatText}))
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
