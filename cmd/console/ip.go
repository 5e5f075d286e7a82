package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec"
	"opsmesh/mesh/client"
)

func (a *app) ipCommand() *cobra.Command {
	return group("ip", "Validate addresses, and read the results",
		a.addAddressesCommand(),
		filtered(a.reads, "list", "List addresses", func(ctx context.Context, mesh *client.Client, filter ipqueue.Filter) error {
			return a.printAddresses(mesh.ListAddresses(ctx, filter, client.Page{Brief: a.format == formatText}))
		}),
		a.reads("show ADDRESS", "Show an address and each of its checks", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			address, err := mesh.Address(ctx, args[0])
			return show(a, address, err, func() { a.printAddress(address) })
		}),
		filtered(a.writes, "cancel", "Take unfinished addresses out of validation", func(ctx context.Context, mesh *client.Client, filter ipqueue.Filter) error {
			receipt, err := mesh.CancelAddresses(ctx, filter)
			return show(a, receipt, err, func() { a.printf("%d canceled", receipt.Changed) })
		}),
		a.pauseCommand("pause", "Stop claiming addresses", true),
		a.pauseCommand("resume", "Claim addresses again, even with a site down", false),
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

func (a *app) addAddressesCommand() *cobra.Command {
	var addition ipqueue.Addition
	var files []string
	var wait bool
	cmd := a.writes("add [ADDRESS|CIDR|RANGE ...]", "Queue addresses; a finished one is checked again", cobra.ArbitraryArgs, func(ctx context.Context, mesh *client.Client, args []string) (err error) {
		if addition.Addresses, err = gatherAddresses(args, files); err != nil {
			return err
		}
		if wait {
			return a.validate(ctx, mesh, addition)
		}
		receipt, err := mesh.AddAddresses(ctx, addition)
		if receipt.Queue.Paused {
			a.noteQueue(receipt.Queue)
		}
		return show(a, receipt, err, func() { a.printf("%d queued, %d already under way", receipt.Changed, receipt.Unchanged) })
	})
	cmd.Example = "  opsmesh ip add 127.0.10.1 127.0.11.0/28 127.0.12.5-9 --wait\n  opsmesh ip add -f addresses.csv"
	flags := cmd.Flags()
	flags.StringArrayVarP(&files, "file", "f", nil, "a text or CSV `file` of addresses, or - for standard input")
	flags.StringVar(&addition.Validation, "validation", "", "the Validation to use (default: the only one, or the one named default)")
	flags.BoolVar(&wait, "wait", false, "wait for the results, and exit with 0 only if all passed")
	return cmd
}

func gatherAddresses(items, files []string) ([]string, error) {
	for _, name := range files {
		content, err := client.ReadText(name)
		if err != nil {
			return nil, err
		}
		more, err := spec.ParseAddressList(spec.File{Name: name, Content: content})
		if err != nil {
			return nil, err
		}
		items = append(items, more...)
	}
	if len(items) == 0 {
		return nil, misuse{errors.New("give addresses, or a file of them with -f")}
	}
	return items, nil
}

func (a *app) validate(ctx context.Context, mesh *client.Client, addition ipqueue.Addition) error {
	finished := 0
	addresses, err := mesh.Validate(ctx, addition, client.Progress{Queue: a.noteQueue, Finished: func(address ipqueue.Summary, total int) {
		if finished++; a.format == formatText {
			a.notef("[%d/%d] %s: %s", finished, total, address.Address, cmp.Or(string(address.Result), string(address.State)))
		}
	}})
	if err = a.printAddresses(addresses, err); err == nil && slices.ContainsFunc(addresses, func(a ipqueue.Address) bool { return a.Result != ipqueue.Pass }) {
		return exitCode(exitFailed)
	}
	return err
}

func (a *app) noteQueue(queue ipqueue.QueueStatus) {
	a.notef("validation %s: %s", queue.Validation, cmp.Or(queue.Reason, "going on"))
}

func (a *app) printAddresses(addresses []ipqueue.Address, err error) error {
	return list(a, addresses, err, "ADDRESS,STATE,RESULT,VALIDATOR,FINISHED,REASON", func(a ipqueue.Address) []string {
		return []string{a.Address, string(a.State), string(a.Result), a.Validator, clock(a.Finished), a.Reason}
	})
}

func (a *app) printAddress(address ipqueue.Address) {
	var fields table
	fields.field("Address", address.Address)
	fields.field("State", string(address.State))
	fields.field("Result", string(address.Result))
	fields.field("Reason", address.Reason)
	fields.field("Validation", address.Validation)
	if address.Attempt > 0 {
		fields.field("Attempt", fmt.Sprintf("%d, on %s", address.Attempt, address.Validator))
	}
	if address.SelfCheck != nil {
		fields.field("Seen as", cmp.Or(address.SelfCheck.Detected, "no IP echo answered"))
	}
	fields.field("Finished", clock(address.Finished))
	if a.printTable(fields); len(address.Checks) == 0 {
		return
	}
	a.printf("")
	checks := table{{"SOURCE", "CHECK", "TARGET", "RESULT", "LATENCY", "REASON"}}
	for _, check := range address.Checks {
		result := "FAILED"
		if check.Success {
			result = "ok"
		}
		checks.add(check.Source, string(check.Type), check.Target, result, fmt.Sprintf("%.1f ms", check.LatencyMS), check.Reason)
	}
	a.printTable(checks)
}

func (a *app) pauseCommand(verb, summary string, paused bool) *cobra.Command {
	var validation string
	cmd := a.writes(verb, summary, cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
		queues, err := mesh.PauseQueue(ctx, validation, paused)
		return list(a, queues, err, "VALIDATION,QUEUED,ACTIVE,STATE", func(q ipqueue.QueueStatus) []string {
			return []string{q.Validation, strconv.Itoa(q.Queued), strconv.Itoa(q.Active), cmp.Or(q.Reason, "running")}
		})
	})
	cmd.Flags().StringVar(&validation, "validation", "", "only this Validation's queue")
	return cmd
}
