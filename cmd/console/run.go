package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/fsm/workflow"
	"opsmesh/mesh/client"
	"opsmesh/mesh/schema"
)

var runExitCodes = map[workflow.RunState]exitCode{workflow.RunFailed: 1, workflow.RunError: 3, workflow.RunCanceled: 4}

func (a *app) runCommand() *cobra.Command {
	return group("run", "Start, follow and cancel runs of workflows",
		a.startRunCommand(), a.resumeRunCommand(), a.listRunsCommand(), a.logsCommand(),
		a.reads("show ID", "Show a run and draw its graph, also with -o mermaid", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			run, err := mesh.Run(ctx, args[0])
			if err == nil && a.format == formatMermaid {
				a.printVerbatim(mermaid(run))
				return nil
			}
			return show(a, run, err, func() { a.printRun(run) })
		}),
		a.reads("wait ID", "Wait for a run's end: success 0, failed 1, error 3, canceled 4", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			return a.runEnded(mesh.WaitRun(ctx, args[0], a.runProgress()))
		}),
		a.writes("cancel ID [STEP]", "Cancel a run, or one step, whose failure edges then fire", cobra.RangeArgs(1, 2), func(ctx context.Context, mesh *client.Client, args []string) error {
			run, err := mesh.CancelRun(ctx, args[0], optional(args, 1))
			return show(a, run, err, func() { a.printf("canceling %s", strings.Join(args, " step ")) })
		}),
		a.writes("stop ID", "Start nothing more, and let running work finish", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			run, err := mesh.StopRun(ctx, args[0])
			return show(a, run, err, func() { a.printf("stopping %s; to go on later, run: opsmesh run resume %[1]s", run.ID) })
		}),
		a.writes("skip ID PART", "Skip a rollout's STAGE, STAGE/GROUP, STAGE/GROUP/NODE or STAGE:wait", cobra.ExactArgs(2), func(ctx context.Context, mesh *client.Client, args []string) error {
			run, err := mesh.SkipPart(ctx, args[0], args[1])
			return show(a, run, err, func() { a.printf("run %s goes on past %s", run.ID, args[1]) })
		}),
		a.writes("delete ID", "Delete a finished run, with its jobs and gates", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			run, err := mesh.DeleteRun(ctx, args[0])
			return show(a, run, err, func() { a.printf("run %s deleted", run.ID) })
		}),
	)
}

func (a *app) listRunsCommand() *cobra.Command {
	var filter client.RunFilter
	var limit int
	cmd := a.reads("list", "List the runs, newest first", cobra.NoArgs, func(ctx context.Context, mesh *client.Client, _ []string) error {
		runs, err := mesh.Runs(ctx, filter, client.Page{Limit: limit, Brief: a.format == formatText})
		return list(a, runs, err, "ID,WORKFLOW,STATE,BY,CREATED,TOOK,REASON", func(r workflow.Run) []string {
			return []string{r.ID, r.Workflow, string(r.State), r.StartedBy, clock(r.Created), took(r.Started, r.Finished), r.Reason}
		})
	})
	cmd.Flags().StringVar(&filter.Workflow, "workflow", "", "list only the runs of this workflow")
	cmd.Flags().StringVar(&filter.State, "state", "", "list only the runs in this state")
	cmd.Flags().IntVar(&limit, "limit", 0, "list only this many")
	return cmd
}

// runProgress is nil where only the result is printed, so that the steps' events are not even fetched.
func (a *app) runProgress() func(event.Event) {
	if a.format != formatText {
		return nil
	}
	return a.noteStep
}

func (a *app) noteStep(e event.Event) {
	var change workflow.StepChange
	switch {
	case json.Unmarshal(e.Data, &change) != nil || change.Step == "":
	case change.State == workflow.StepWaiting && change.Gate != "":
		a.notef("%s: waiting; to go on, run: opsmesh gate approve %s", change.Step, change.Gate)
	default:
		a.notef("%s", strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", change.Step, change.State, change.Reason), ": "))
	}
}

func (a *app) runEnded(run workflow.Run, err error) error {
	if err := show(a, run, err, func() { a.printRun(run) }); err != nil {
		return err
	}
	if code, unsuccessful := runExitCodes[run.State]; unsuccessful {
		return code
	}
	return nil
}

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := a.reads("logs ID [STEP]", "Print what the steps printed", cobra.RangeArgs(1, 2), func(ctx context.Context, mesh *client.Client, args []string) error {
		if follow {
			return mesh.FollowLogs(ctx, args[0], optional(args, 1), a.logPrinter(true))
		}
		logs, err := mesh.Logs(ctx, args[0], optional(args, 1))
		return show(a, logs, err, func() {
			printLog := a.logPrinter(len(args) == 1 || len(logs) > 1)
			for _, log := range logs {
				printLog(log)
			}
		})
	})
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

func (a *app) printRun(run workflow.Run) {
	var fields table
	fields.field("Run", run.ID)
	fields.field(string(run.Kind), run.Workflow)
	fields.field("State", string(run.State))
	fields.field("Reason", run.Reason)
	fields.field("Started by", run.StartedBy+", "+clock(run.Created))
	fields.field("Took", took(run.Started, run.Finished))
	fields.field("Step of", run.Parent)
	fields.field("Resumes", run.ResumedFrom)
	fields.field("Resumed as", run.ResumedAs)
	fields.field("Inventory", run.Inventory)
	for _, project := range slices.Sorted(maps.Keys(run.Revisions)) {
		fields.field("Project "+project, run.Revisions[project])
	}
	if len(run.Vars) > 0 {
		fields.field("Variables", string(core.JSON(run.Vars)))
	}
	if len(run.Artifacts) > 0 {
		fields.field("Artifacts", string(core.JSON(run.Artifacts)))
	}
	a.printTable(fields)
	a.printf("")
	a.printTable(drawGraph(run))
}
