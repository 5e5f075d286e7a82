package workflow

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/gate"
	"opsmesh/fsm/job"
	"opsmesh/fsm/spec"
)

func stepKey(r *run, v *vertex) string { return r.Summary.ID + "/" + v.name }

func (m *Machine) locate(runID, step string) (*run, *vertex) {
	r := m.runs.Get(core.IDKey(runID))
	return r, r.graph.byName[step]
}

func (m *Machine) record(r *run, v *vertex, progress Progress) {
	if progress.State.settled() && !progress.Started.IsZero() {
		progress.Finished = m.ledger.Now()
	}
	r.agenda = append(r.agenda, r.graph.set(v, progress)...)
	m.progress.Put(stepKey(r, v), &v.progress)
	m.ledger.Emit(Tag(r.Summary.ID)+"step/"+v.name+"/"+string(progress.State),
		core.JSON(StepChange{Run: r.Summary.ID, Step: v.name, Progress: progress}))
}

func (m *Machine) startStep(r *run, v *vertex) {
	progress := Progress{State: StepRunning, Started: m.ledger.Now()}
	var err error
	switch step := v.spec; step.Type() {
	case spec.StepRun, spec.StepFunction, spec.StepJob:
		progress.JID, err = m.startJob(r, v)
	case spec.StepApproval:
		progress.State = StepWaiting
		progress.Gate = m.gates.Open(gate.Gate{
			Run: r.Summary.ID, Workflow: r.Summary.Workflow, Step: v.name,
			RequestedBy: r.Summary.StartedBy, Next: slices.Concat(step.OnSuccess, step.Always),
		}, *step.Approval)
	case spec.StepEmit:
		data := step.Emit.Data
		if data == nil {
			data = json.RawMessage("{}")
		}
		m.ledger.EmitAs("run:"+r.Summary.ID, step.Emit.Tag, data)
		progress.State = StepSuccess
	case spec.StepWait:
		m.waits.Set(stepKey(r, v), progress.Started.Add(time.Duration(*step.Wait)))
	}
	if err != nil {
		progress.State, progress.Reason = StepFailed, err.Error()
	}
	m.record(r, v, progress)
}

func (m *Machine) startJob(r *run, v *vertex) (jid string, err error) {
	vars := spec.Merge(v.spec.Vars, v.inherited().vars(), r.plan.Vars)
	if size := vars.Size(); size > spec.MaxStepVars {
		return "", fmt.Errorf("its variables and inherited artifacts take %d KiB; the limit is %d KiB", size>>10, spec.MaxStepVars>>10)
	}
	request := job.Request{Target: v.spec.Target, Timeout: v.spec.Timeout, StartWithin: v.spec.StartWithin}
	request.Function, request.Args = v.spec.Call()
	started, err := m.jobs.Start(request, job.Parent{Run: r.Summary.ID, Step: v.name, User: r.Summary.StartedBy, Vars: vars})
	return started.JID, err
}

func (m *Machine) stopStep(r *run, v *vertex) {
	switch {
	case v.progress.State == StepPending:
		m.record(r, v, Progress{State: StepSkipped})
	case !v.progress.State.active():
	case v.progress.JID != "":
		_, _ = m.jobs.Cancel(v.progress.JID) // the job of an active step is running
	case v.progress.Gate != "":
		m.gates.Close(v.progress.Gate, gate.Canceled)
	default:
		m.waits.Clear(stepKey(r, v))
		m.endStep(r, v, StepCanceled, "", nil)
	}
}

func (m *Machine) endStep(r *run, v *vertex, state StepState, reason string, artifacts spec.Vars) {
	progress := v.progress
	progress.State, progress.Reason, progress.Artifacts = state, reason, artifacts
	m.record(r, v, progress)
	m.advance(r)
}

func (m *Machine) jobEnded(ended job.Job, artifacts spec.Vars) {
	r, v := m.locate(ended.Run, ended.Step)
	reason := ended.Reason
	if ended.Failures > 1 {
		reason += fmt.Sprintf(" (%d of %d nodes failed)", ended.Failures, len(ended.Nodes))
	}
	state := map[job.State]StepState{job.Success: StepSuccess, job.Failed: StepFailed, job.Canceled: StepCanceled}[ended.State]
	m.endStep(r, v, state, reason, artifacts)
}

func (m *Machine) gateClosed(g gate.Gate) {
	r, v := m.locate(g.Run, g.Step)
	state, reason := StepFailed, "gate "+g.ID+" "+string(g.State)
	if g.Passed() {
		state = StepSuccess
	} else if g.State == gate.Canceled {
		state = StepCanceled
	}
	if g.State == gate.Approved || g.State == gate.Rejected {
		reason += " by " + g.Decisions[len(g.Decisions)-1].By
	}
	m.endStep(r, v, state, reason, nil)
}

func (m *Machine) waitEnded(key string) {
	runID, step, _ := strings.Cut(key, "/")
	r, v := m.locate(runID, step)
	m.endStep(r, v, StepSuccess, "", nil)
}
