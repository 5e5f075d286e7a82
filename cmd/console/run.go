package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/workflow"
	"opsmesh/mesh/client"
	"opsmesh/mesh/schema"
)

var runExitCodes = map[workflow.RunState]exitCode{workflow.RunFailed: 1, workflow.RunError: 3, workflow.RunCanceled: 4}

func (a *app) runCommand() *cobra.Command {
	return group("run", "Start, follow and cancel runs of workflows",
		a.startRunCommand(), a.listRunsCommand(),
		a.reads("show ID", "Show a run and its steps", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			run, err := mesh.Run(ctx, args[0])
			return show(a, run, err, func() { a.printRun(run) })
		}),
		a.reads("wait ID", "Wait for a run's end: success 0, failed 1, error 3, canceled 4", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			return a.runEnded(mesh.WaitRun(ctx, args[0], a.runProgress))
		}),
		a.reads("logs ID [STEP]", "Print what the steps printed", cobra.RangeArgs(1, 2), func(ctx context.Context, mesh *client.Client, args []string) error {
			logs, err := mesh.Logs(ctx, args[0], optional(args, 1))
			return show(a, logs, err, func() { a.printLogs(logs, len(args) == 1 || len(logs) > 1) })
		}),
		a.writes("cancel ID [STEP]", "Cancel a run, or one step, whose failure edges then fire", cobra.RangeArgs(1, 2), func(ctx context.Context, mesh *client.Client, args []string) error {
			run, err := mesh.CancelRun(ctx, args[0], optional(args, 1))
			return show(a, run, err, func() { a.printf("canceling %s", strings.Join(args, " step ")) })
		}),
		a.writes("delete ID", "Delete a finished run, with its jobs and gates", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
			run, err := mesh.DeleteRun(ctx, args[0])
			return show(a, run, err, func() { a.printf("run %s deleted", run.ID) })
		}),
	)
}

func (a *app) startRunCommand() *cobra.Command {
	var extraVars []string
	var wait bool
	cmd := a.writes("start NAME", "Start a workflow, and print the run's id", cobra.ExactArgs(1), func(ctx context.Context, mesh *client.Client, args []string) error {
		vars, err := parseVars(extraVars)
		if err != nil {
			return err
		}
		launch := workflow.Launch{Workflow: args[0], Vars: vars}
		if wait {
			return a.runEnded(mesh.RunToEnd(ctx, launch, func(run workflow.Run) { a.notef("run %s is %s", run.ID, run.State) }, a.runProgress))
		}
		run, err := mesh.StartRun(ctx, launch)
		return show(a, run, err, func() { a.printf("%s", run.ID) })
	})
	cmd.Example = "  opsmesh run start patch -e release=stable --wait"
	cmd.Flags().StringArrayVarP(&extraVars, "extra-vars", "e", nil, "a variable as `KEY=TEXT`, a JSON object of them, or @FILE with one; may be repeated")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the end: success 0, failed 1, error 3, canceled 4")
	return cmd
}

func parseVars(args []string) (spec.Vars, error) {
	vars := spec.Vars{}
	for _, arg := range args {
		file := spec.File{Name: "-e", Content: arg}
		var err error
		switch key, value, isPair := strings.Cut(arg, "="); {
		case strings.HasPrefix(arg, "{"):
		case strings.HasPrefix(arg, "@"):
			file.Name = arg[1:]
			if file.Content, err = client.ReadText(file.Name); err != nil {
				return nil, err
			}
		case isPair:
			vars[key] = core.JSON(value)
			continue
		default:
			return nil, misuse{fmt.Errorf("write -e %s as KEY=TEXT, as a JSON object, or as @FILE", arg)}
		}
		more, err := spec.ParseVars(file)
		if err != nil {
			return nil, err
		}
		maps.Copy(vars, more)
	}
	return vars, nil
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

func (a *app) runProgress(e event.Event) {
	var change workflow.StepChange
	switch {
	case a.format != formatText || json.Unmarshal(e.Data, &change) != nil || change.Step == "":
	case change.State == workflow.StepWaiting:
		a.notef("%s: waiting; to go on, run: opsmesh gate approve %s", change.Step, change.Gate)
	default:
		a.notef("%s", strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", change.Step, change.State, change.Reason), ": "))
	}
}

func (a *app) runEnded(run workflow.Run, err error) error {
	if err := show(a, run, err, func() { a.printRun(run) }); err != nil {
		return err
	}
	return runExitCodes[run.State]
}

func (a *app) printRun(run workflow.Run) {
	var fields table
	fields.field("Run", run.ID)
	fields.field("Workflow", run.Workflow)
	fields.field("State", string(run.State))
	fields.field("Reason", run.Reason)
	fields.field("Started by", run.StartedBy+", "+clock(run.Created))
	fields.field("Took", took(run.Started, run.Finished))
	if len(run.Vars) > 0 {
		fields.field("Variables", string(core.JSON(run.Vars)))
	}
	if len(run.Artifacts) > 0 {
		fields.field("Artifacts", string(core.JSON(run.Artifacts)))
	}
	a.printTable(fields)
	a.printf("")
	steps := table{{"STEP", "TYPE", "STATE", "TOOK", "THEN", "DETAIL"}}
	for _, name := range run.Order {
		step := run.Steps[name]
		steps.add(name, string(step.Type), string(step.State), took(step.Started, step.Finished), edgeText(step.Edges), cmp.Or(step.Reason, step.Gate))
	}
	a.printTable(steps)
}

func edgeText(edges spec.Edges) string {
	var parts []string
	for i, children := range [][]string{edges.OnSuccess, edges.OnFailure, edges.Always} {
		if len(children) > 0 {
			parts = append(parts, [...]string{"success", "failure", "always"}[i]+": "+joined(children))
		}
	}
	return strings.Join(parts, "; ")
}

func (a *app) printLogs(logs []schema.Log, headings bool) {
	for _, log := range logs {
		if headings {
			a.printf("==> %s on %s <==", log.Step, log.Node)
		}
		if a.printVerbatim(log.Output); headings && log.Output != "" && !strings.HasSuffix(log.Output, "\n") {
			a.printf("")
		}
	}
}
