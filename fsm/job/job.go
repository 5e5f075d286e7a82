// Package job runs one function on the nodes of a target, for exec or for a step of a run.
package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/task"
)

// The history of jobs. Results are keyed by jid and node, and output by jid, node and offset.
const (
	Finished core.History[Job]         = "jobs"
	Results  core.History[task.Result] = "results"
	Outputs  core.History[[]byte]      = "output"
)

// Prefix starts the keys of a job's results and output.
func Prefix(jid string) string { return jid + "/" }

// OutputPrefix starts the keys of one node's output.
func OutputPrefix(jid, node string) string { return Prefix(jid) + node + "/" }

// State is a job's standing.
type State string

// The states.
const (
	Running  State = "running"
	Success  State = "success"
	Failed   State = "failed"
	Canceled State = "canceled"
)

// Request is work to start.
type Request struct {
	Target      string        `json:"target"`
	Function    string        `json:"function"`
	Args        []string      `json:"args,omitempty"`
	Batch       string        `json:"batch,omitempty" doc:"How many nodes work at once: a count, or a percentage such as 25%."`
	Timeout     spec.Duration `json:"timeout,omitempty" doc:"How long the function may run on a node. Default: no limit."`
	StartWithin spec.Duration `json:"start_within,omitempty" doc:"How long to wait for a node. Default: 5m."`
}

// Job is a request and how far it has come.
type Job struct {
	JID string `json:"jid"`
	Request
	State    State     `json:"state"`
	User     string    `json:"user"`
	Run      string    `json:"run,omitempty"`
	Step     string    `json:"step,omitempty"`
	Nodes    []string  `json:"nodes"`
	Failures int       `json:"failures"`
	Reason   string    `json:"reason,omitempty" doc:"Why the first node failed."`
	Created  time.Time `json:"created"`
	Finished time.Time `json:"finished,omitzero"`
}

// Parent ties a job to a step.
type Parent struct {
	Run, Step, User string
	Vars            spec.Vars
}

type liveJob struct {
	Job       Job
	Vars      spec.Vars
	Window    int
	Next      int               // index of the first node without a task
	Tasks     map[string]string // by node
	Artifacts map[string]spec.Vars
	Canceled  bool
}

// Machine holds the jobs that have not finished.
type Machine struct {
	// OnStepEnd is told when the job of a step has finished.
	OnStepEnd func(job Job, artifacts spec.Vars)

	ledger *core.Ledger
	nodes  *roster.Machine
	tasks  *task.Machine
	jobs   *core.Table[liveJob]
}

const ownerKind = "job"

// New adds the machine to a ledger.
func New(ledger *core.Ledger, nodes *roster.Machine, tasks *task.Machine) *Machine {
	m := &Machine{ledger: ledger, nodes: nodes, tasks: tasks, jobs: core.NewTable[liveJob](ledger, "jobs")}
	tasks.Handle(ownerKind, task.Handler{Output: m.output, Ended: m.ended})
	return m
}

// Start freezes the target's nodes and hands out the first tasks.
func (m *Machine) Start(request Request, parent Parent) (Job, error) {
	if err := spec.CheckCall(request.Function, request.Args); err != nil {
		return Job{}, err
	}
	nodes, err := m.nodes.Resolve(request.Target)
	if err != nil {
		return Job{}, err
	}
	window, err := batchSize(request.Batch, len(nodes))
	if err != nil {
		return Job{}, err
	}
	j := &liveJob{Vars: parent.Vars, Window: window, Tasks: map[string]string{}, Artifacts: map[string]spec.Vars{}}
	j.Job = Job{
		JID: m.nextJID(), Request: request, State: Running, User: cmp.Or(parent.User, m.ledger.Origin.User),
		Run: parent.Run, Step: parent.Step, Nodes: nodes, Created: m.ledger.Now(),
	}
	m.announceNew(j.Job)
	m.fill(j)
	return j.Job, nil
}

func batchSize(batch string, nodes int) (int, error) {
	if batch == "" {
		return nodes, nil
	}
	digits, percent := strings.CutSuffix(batch, "%")
	size, err := strconv.Atoi(digits)
	if err != nil || size < 1 || (percent && size > 100) {
		return 0, fmt.Errorf("batch %q is neither a count nor a percentage", batch)
	}
	if percent {
		size = max(1, size*nodes/100)
	}
	return size, nil
}

// nextJID gives Salt's twenty digits: the time to the microsecond, raised if need be to stay unique.
func (m *Machine) nextJID() string {
	at := time.UnixMicro(int64(m.ledger.Next("jid", uint64(m.ledger.Now().UnixMicro())))).UTC()
	return strings.Replace(at.Format("20060102150405.000000"), ".", "", 1)
}

func (m *Machine) fill(j *liveJob) {
	call := &task.Call{Function: j.Job.Function, Args: j.Job.Args, Vars: j.Vars, Env: map[string]string{"OPSMESH_JID": j.Job.JID}}
	if j.Job.Run != "" {
		call.Env["OPSMESH_RUN"], call.Env["OPSMESH_STEP"] = j.Job.Run, j.Job.Step
	}
	for ; j.Next < len(j.Job.Nodes) && (j.Canceled || len(j.Tasks) < j.Window); j.Next++ {
		node := j.Job.Nodes[j.Next]
		if j.Canceled {
			m.record(j, node, task.Failure(task.Canceled, "canceled before its turn"))
			continue
		}
		j.Tasks[node] = m.tasks.Create(task.Task{
			Node: node, Owner: task.Owner{Kind: ownerKind, ID: j.Job.JID},
			Work: task.Work{Call: call}, Timeout: time.Duration(j.Job.Timeout),
		}, time.Duration(j.Job.StartWithin))
	}
	m.jobs.Put(j.Job.JID, j)
}

func (m *Machine) output(t *task.Task, output task.Output) {
	Outputs.Put(m.ledger, OutputPrefix(t.Owner.ID, t.Node)+core.NumberKey(uint64(output.Offset)), output.Data)
}

func (m *Machine) ended(t *task.Task, result task.Result) {
	j := m.jobs.Get(t.Owner.ID)
	delete(j.Tasks, t.Node)
	m.record(j, t.Node, result)
	if m.fill(j); len(j.Tasks) == 0 {
		m.finish(j)
	}
}

func (m *Machine) record(j *liveJob, node string, result task.Result) {
	Results.Put(m.ledger, Prefix(j.Job.JID)+node, result)
	if len(result.Artifacts) > 0 && j.Job.Run != "" {
		j.Artifacts[node] = result.Artifacts
	}
	if !result.Success {
		j.Job.Failures++
		j.Job.Reason = cmp.Or(j.Job.Reason, node+": "+cmp.Or(result.Reason, "exit code "+strconv.Itoa(result.Retcode)))
	}
	m.announceResult(j.Job, node, result)
}

func (m *Machine) finish(j *liveJob) {
	switch j.Job.Finished = m.ledger.Now(); {
	case j.Job.Failures == 0:
		j.Job.State = Success
	case j.Canceled:
		j.Job.State = Canceled
	default:
		j.Job.State = Failed
	}
	m.jobs.Delete(j.Job.JID)
	Finished.Put(m.ledger, j.Job.JID, j.Job)
	m.announceEnd(j.Job)
	if j.Job.Run != "" {
		artifacts := spec.Vars{}
		for _, node := range slices.Sorted(maps.Keys(j.Artifacts)) {
			maps.Copy(artifacts, j.Artifacts[node])
		}
		m.OnStepEnd(j.Job, artifacts)
	}
}

// Cancel stops a job on its nodes. It finishes later, never during this call.
func (m *Machine) Cancel(jid string) (Job, error) {
	j := m.jobs.Get(jid)
	if j == nil {
		return Job{}, core.Refuse(core.NotFound, "no job %s is running", jid)
	}
	j.Canceled = true
	for _, node := range slices.Sorted(maps.Keys(j.Tasks)) {
		m.tasks.Cancel(j.Tasks[node])
	}
	m.jobs.Put(jid, j)
	return j.Job, nil
}

// Forget removes a finished job from history.
func (m *Machine) Forget(jid string) {
	Finished.Delete(m.ledger, jid)
	Results.DeletePrefix(m.ledger, Prefix(jid))
	Outputs.DeletePrefix(m.ledger, Prefix(jid))
}

// Get returns a job that is running.
func (m *Machine) Get(jid string) (Job, bool) {
	if j := m.jobs.Get(jid); j != nil {
		return j.Job, true
	}
	return Job{}, false
}

// List returns the running jobs, oldest first.
func (m *Machine) List() []Job {
	var jobs []Job
	for _, j := range m.jobs.Sorted() {
		jobs = append(jobs, j.Job)
	}
	return jobs
}
