package api

import (
	"cmp"
	"strings"

	"opsmesh/fsm"
	"opsmesh/fsm/access"
	"opsmesh/fsm/conceal"
	"opsmesh/fsm/core"
	"opsmesh/fsm/job"
	"opsmesh/fsm/secret"
	"opsmesh/fsm/spec/builtin"
	"opsmesh/fsm/spec/eventdata"
	"opsmesh/fsm/task"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/schema"
	"opsmesh/mesh/store"
)

type byID struct {
	ID string `path:"id" maxLength:"64"`
}

func (s *server) jobRoutes() {
	handle(s, route{"startJob", "POST /api/v1/jobs", "Run a function on the nodes of a target", access.Administer},
		func(c *call, in *withBody[job.Request]) (schema.Job, error) {
			started, err := c.startJob(in.Body)
			return schema.Job{Job: started, Results: map[string]task.Result{}}, err
		})
	handle(s, route{"listJobs", "GET /api/v1/jobs", "List the jobs, newest first", access.Read}, (*call).listJobs)
	handle(s, route{"getJob", "GET /api/v1/jobs/{id}", "Read a job and its results", access.Read}, (*call).getJob)
	handle(s, route{"killJob", "POST /api/v1/jobs/{id}/kill", "Stop a job", access.Administer}, (*call).killJob)
}

// startJob keeps the secrets of event.send out of the job's arguments, which every reader sees.
func (c *call) startJob(request job.Request) (job.Job, error) {
	if request.Function != builtin.Send || len(request.Args) < 2 {
		return submit(c, fsm.StartJob, request)
	}
	data, err := eventdata.FromArgs(request.Args[1:])
	if err == nil {
		data, err = conceal.Admit(data, c.seal)
	}
	if err != nil {
		return job.Job{}, invalid(err)
	}
	request.Args = []string{request.Args[0], string(secret.Masked(data))}
	return submit(c, fsm.SendFrom, fsm.Sending{Request: request, Sealed: data})
}

func (c *call) findJob(jid string) (job.Job, error) {
	return find(c, "job "+jid, func(s *fsm.State) (job.Job, bool) { return s.Jobs.Get(jid) }, job.Finished, jid)
}

func (c *call) listJobs(page *Page) ([]schema.Job, error) {
	running := keyed(live(c, func(s *fsm.State) []job.Job { return s.Jobs.List() }), func(j job.Job) string { return j.JID })
	jobs, err := collect(c, running, job.Finished, page.newestFirst(func(jid string) string { return jid }), page.Limit, nil)
	views := make([]schema.Job, len(jobs))
	for i, j := range jobs {
		if views[i].Job = j; !page.Brief && err == nil {
			views[i].Results, err = c.results(j.JID)
		}
	}
	return views, err
}

func (c *call) getJob(in *byID) (schema.Job, error) {
	j, err := c.findJob(in.ID)
	if err == nil {
		err = c.replica.Flush()
	}
	if err != nil {
		return schema.Job{}, err
	}
	results, err := c.results(j.JID)
	for node, result := range results {
		if result.Abridged && err == nil {
			var output string
			output, err = c.output(j.JID, node)
			result.Return, result.Abridged = core.JSON(strings.TrimRight(output, "\n")), false
			results[node] = result
		}
	}
	return schema.Job{Job: j, Results: results}, err
}

func (c *call) results(jid string) (map[string]task.Result, error) {
	results := map[string]task.Result{}
	return results, replica.Scan(c.replica, job.Results, store.Range{Prefix: job.Prefix(jid)}, func(key string, result task.Result) bool {
		results[strings.TrimPrefix(key, job.Prefix(jid))] = result
		return true
	})
}

func (c *call) output(jid, node string) (string, error) {
	var output strings.Builder
	err := replica.Scan(c.replica, job.Outputs, store.Range{Prefix: job.OutputPrefix(jid, node)}, func(_ string, piece []byte) bool {
		output.Write(piece)
		return true
	})
	return output.String(), err
}

func (c *call) killJob(in *byID) (job.Job, error) {
	killed, err := submit(c, fsm.KillJob, in.ID)
	return killed, c.explain(err, func() error {
		j, err := c.findJob(in.ID)
		return cmp.Or(err, core.Refuse(core.Conflict, "job %s has already ended: %s", j.JID, j.State))
	})
}
