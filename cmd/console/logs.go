package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"opsmesh/fsm/core"
	"opsmesh/mesh/client"
	"opsmesh/mesh/schema"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	run := func(ctx context.Context, mesh *client.Client, args []string) error {
		if follow {
			return mesh.FollowLogs(ctx, args[0], optional(args, 1), a.logPrinter(true))
		}
		logs, err := mesh.Logs(ctx, args[0], optional(args, 1))
		return show(a, logs, err, func() {
			printLog := a.logPrinter(len(args) == 1 || len(logs) != 1 || logs[0].Step != args[1])
			for _, log := range logs {
				printLog(log)
			}
		})
	}
	cmd := a.reads("logs ID [STEP]", "Print what the steps printed, also in nested runs", cobra.RangeArgs(1, 2), run)
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the run, or the step, has ended")
	return cmd
}

// logPrinter prints pieces of output, with a heading wherever the step or the node changes.
func (a *app) logPrinter(headings bool) func(schema.Log) {
	var last schema.Log
	return func(log schema.Log) {
		switch {
		case a.format != formatText:
			log.Output = string(core.JSON(log)) + "\n"
		case log.Output == "":
			return
		case headings && (log.Step != last.Step || log.Node != last.Node):
			if last.Output != "" && !strings.HasSuffix(last.Output, "\n") {
				a.printf("")
			}
			a.printf("==> %s on %s <==", log.Step, log.Node)
		}
		a.printVerbatim(log.Output)
		last = log
		_ = a.out.Flush() // main reports a failure
	}
}
