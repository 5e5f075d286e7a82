package job

import (
	"fmt"
	"maps"
	"slices"

	"opsmesh/fsm/core"
)

func (m *Machine) running(jid string) (*liveJob, error) {
	if j := m.jobs.Get(jid); j != nil {
		return j, nil
	}
	return nil, core.Refuse(core.NotFound, "no job %s is running", jid)
}

// Stop starts a job on no further node, and lets those at work finish.
func (m *Machine) Stop(jid string) (Job, error) {
	j, err := m.running(jid)
	if err != nil {
		return Job{}, err
	}
	j.Stopped = true
	m.fill(j)
	return j.Job, nil
}

// Cancel stops a job on its nodes. It finishes later, never during this call.
func (m *Machine) Cancel(jid string) (Job, error) {
	j, err := m.running(jid)
	if err != nil {
		return Job{}, err
	}
	j.Canceled = true
	for _, node := range slices.Sorted(maps.Keys(j.Tasks)) {
		if j.Tasks[node] == "" {
			m.retry.Set(Prefix(jid)+node, m.ledger.Now())
		} else {
			m.tasks.Cancel(j.Tasks[node])
		}
	}
	m.jobs.Put(jid, j)
	return j.Job, nil
}

// whyNoFurther says why the nodes whose turn has not come get none, or nothing.
func (j *liveJob) whyNoFurther() string {
	switch {
	case j.Canceled:
		return "canceled before its turn"
	case j.Stopped:
		return "not started: the job was stopped"
	case j.Job.Batch != "" && j.Job.Failures-j.Passed > j.Tolerated:
		return fmt.Sprintf("not started: more nodes have failed than --max-failures allows (%d)", j.Tolerated)
	}
	return ""
}
