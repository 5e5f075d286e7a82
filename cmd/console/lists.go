package main

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"opsmesh/fsm/workflow"
	"opsmesh/mesh/client"
	"opsmesh/mesh/schema"
)

// localTime is a flag that reads a date, or a date and time, in this machine's zone. Other text is for the server.
type localTime string

func (t *localTime) Set(text string) error {
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05"} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			text = at.Format(time.RFC3339)
		}
	}
	*t = localTime(text)
	return nil
}

func (t *localTime) String() string { return string(*t) }

func (*localTime) Type() string { return "time" }

func workFlags(flags *pflag.FlagSet, filter *client.WorkFilter, state *string, limit *int) {
	flags.Var((*localTime)(&filter.Since), "since", "list only those created since: 2h, 7d, 2027-01-02 or RFC 3339")
	flags.Var((*localTime)(&filter.Until), "until", "list only those created before this time")
	flags.StringVar(&filter.Node, "node", "", "list only those with work on this node")
	flags.StringVar(&filter.User, "user", "", "list only those that this user started")
	flags.StringVar(state, "state", "", "list only those in this state")
	flags.IntVar(limit, "limit", 0, "list only this many")
}

func (a *app) listRunsCommand() *cobra.Command {
	var filter client.RunFilter
	var limit int
	run := func(ctx context.Context, mesh *client.Client, _ []string) error {
		runs, err := mesh.Runs(ctx, filter, client.Page{Limit: limit, Brief: a.format == formatText})
		return list(a, runs, err, "ID,WORKFLOW,STATE,BY,CREATED,TOOK,REASON", func(r workflow.Run) []string {
			return []string{
				r.ID, r.Workflow, string(r.State), r.StartedBy, clock(r.Created), took(r.Started, r.Finished), r.Reason,
			}
		})
	}
	cmd := a.reads("list", "List the runs, newest first", cobra.NoArgs, run)
	cmd.Flags().StringVar(&filter.Workflow, "workflow", "", "list only the runs of this workflow")
	workFlags(cmd.Flags(), &filter.WorkFilter, &filter.State, &limit)
	return cmd
}

func (a *app) listJobsCommand() *cobra.Command {
	var filter client.JobFilter
	var limit int
	run := func(ctx context.Context, mesh *client.Client, _ []string) error {
		jobs, err := mesh.JobsWhere(ctx, filter, client.Page{Limit: limit, Brief: a.format == formatText})
		return list(a, jobs, err, "JID,STATE,FUNCTION,TARGET,NODES,FAILED,USER,RUN", func(j schema.Job) []string {
			nodes, failures := strconv.Itoa(len(j.Nodes)), strconv.Itoa(j.Failures)
			return []string{j.JID, string(j.State), j.Function, j.Target, nodes, failures, j.User, j.Run}
		})
	}
	cmd := a.reads("list", "List the jobs, newest first", cobra.NoArgs, run)
	workFlags(cmd.Flags(), &filter.WorkFilter, &filter.State, &limit)
	return cmd
}
