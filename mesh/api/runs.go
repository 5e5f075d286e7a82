package api

import (
	"cmp"

	"opsmesh/fsm"
	"opsmesh/fsm/access"
	"opsmesh/fsm/core"
	"opsmesh/fsm/gate"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/workflow"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/schema"
)

type runQuery struct {
	Page
	Workflow string `query:"workflow"`
	State    string `query:"state" enum:"queued,running,waiting,success,error,failed,canceled"`
}

type runOrStep struct {
	ID   string `path:"id" maxLength:"64"`
	Step string `query:"step" doc:"Default: the whole run."`
}

func (s *server) runRoutes() {
	handle(s, route{"startRun", "POST /api/v1/runs", "Start a workflow", access.Operate},
		func(c *call, in *withBody[workflow.Launch]) (workflow.Run, error) {
			return submit(c, fsm.StartRun, in.Body)
		})
	handle(s, route{"listRuns", "GET /api/v1/runs", "List the runs, newest first", access.Read}, (*call).listRuns)
	handle(s, route{"getRun", "GET /api/v1/runs/{id}", "Read a run", access.Read},
		func(c *call, in *byID) (workflow.Run, error) { return c.findRun(in.ID) })
	handle(s, route{"runLogs", "GET /api/v1/runs/{id}/logs", "Read what the steps printed", access.Read}, (*call).runLogs)
	handle(s, route{"cancelRun", "POST /api/v1/runs/{id}/cancel", "Cancel a run, or one step", access.Operate}, (*call).cancelRun)
	handle(s, route{"deleteRun", "DELETE /api/v1/runs/{id}", "Delete a finished run with its jobs and gates", access.Administer}, (*call).deleteRun)
}

func (c *call) findRun(id string) (workflow.Run, error) {
	archive, err := find(c, "run "+id, func(s *fsm.State) (workflow.Archive, bool) { return s.Runs.Get(id) }, workflow.Archives, core.IDKey(id))
	if err != nil {
		return workflow.Run{}, err
	}
	return archive.View(), nil
}

func (c *call) listRuns(q *runQuery) ([]workflow.Run, error) {
	active := keyed(live(c, func(s *fsm.State) []workflow.Summary { return s.Runs.List() }), func(r workflow.Summary) string { return core.IDKey(r.ID) })
	summaries, err := collect(c, active, workflow.Summaries, q.newestFirst(core.IDKey), q.Limit, func(r workflow.Summary) bool {
		return cmp.Or(q.Workflow, r.Workflow) == r.Workflow && cmp.Or(q.State, string(r.State)) == string(r.State)
	})
	runs := make([]workflow.Run, len(summaries))
	for i, summary := range summaries {
		runs[i].Summary = summary
		if q.Brief || err != nil {
			continue
		}
		var archive workflow.Archive
		var found bool
		if !summary.State.Final() {
			runs[i], err = c.findRun(summary.ID)
		} else if archive, found, err = replica.Stored(c.replica, workflow.Archives, core.IDKey(summary.ID)); found {
			runs[i] = archive.View()
		}
	}
	return runs, err
}

func (c *call) runLogs(in *runOrStep) ([]schema.Log, error) {
	run, err := c.findRun(in.ID)
	if err = cmp.Or(err, c.replica.Flush()); err != nil {
		return nil, err
	}
	steps := run.Order
	if in.Step != "" {
		if _, exists := run.Steps[in.Step]; !exists {
			return nil, core.AsRefusal(spec.Unknown("step", in.Step, steps), core.NotFound)
		}
		steps = []string{in.Step}
	}
	logs := []schema.Log{}
	for _, step := range steps {
		jid := run.Steps[step].JID
		if jid == "" {
			continue
		}
		j, err := c.findJob(jid)
		if core.Refused(err, core.NotFound) {
			err = core.Refuse(core.Gone, "retention has removed the output of step %q", step)
		}
		if err != nil {
			return nil, err
		}
		for _, node := range j.Nodes {
			output, err := c.output(jid, node)
			if err != nil {
				return nil, err
			}
			logs = append(logs, schema.Log{Step: step, Node: node, Output: output})
		}
	}
	return logs, nil
}

func (c *call) cancelRun(in *runOrStep) (workflow.Run, error) {
	run, err := submit(c, fsm.CancelRun, workflow.Cancellation{Run: in.ID, Step: in.Step})
	return run, c.explain(err, func() error {
		run, err := c.findRun(in.ID)
		return cmp.Or(err, core.Refuse(core.Conflict, "run %s has already ended: %s", run.ID, run.State))
	})
}

func (c *call) deleteRun(in *byID) (workflow.Summary, error) {
	if err := c.cluster.Sync(c.ctx()); err != nil {
		return workflow.Summary{}, err
	}
	run, err := c.findRun(in.ID)
	if core.Refused(err, core.NotFound) {
		// This may be a retry, whose key still knows the answer.
		return submit(c, fsm.DeleteRun, workflow.Remains{Summary: workflow.Summary{ID: in.ID}})
	}
	if err != nil {
		return workflow.Summary{}, err
	}
	remains := workflow.Remains{Summary: run.Summary}
	for _, name := range run.Order {
		if jid := run.Steps[name].JID; jid != "" {
			remains.Jobs = append(remains.Jobs, jid)
		}
		g, found, err := replica.Stored(c.replica, gate.Closed, core.IDKey(run.Steps[name].Gate))
		if err != nil {
			return workflow.Summary{}, err
		}
		if found {
			remains.Gates = append(remains.Gates, g)
		}
	}
	return submit(c, fsm.DeleteRun, remains)
}
