package workflow

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"opsmesh/fsm/core"
	"opsmesh/fsm/gate"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/task"
)

func stepKey(r *run, v *vertex) string { return r.Summary.ID + "/" + v.name }

func (m *Machine) locate(runID, step string) (*run, *vertex) {
	r := m.runs.Get(core.IDKey(runID))
	return r, r.graph.byName[step]
}

func (m *Machine) locateKey(key string) (*run, *vertex) {
	runID, step, _ := strings.Cut(key, "/")
	return m.locate(runID, step)
}

func (m *Machine) record(r *run, v *vertex, progress Progress) {
	settled := progress.State.Settled()
	if settled && !progress.Started.IsZero() && !progress.Kept {
		progress.Finished = m.ledger.Now()
	}
	r.agenda = append(r.agenda, r.graph.set(v, progress)...)
	m.progress.Put(stepKey(r, v), &v.progress)
	m.ledger.Emit(Tag(r.Summary.ID)+"step/"+v.name+"/"+string(progress.State),
		core.JSON(StepChange{Run: r.Summary.ID, Step: v.name, Progress: progress}))
	if settled {
		m.judge(r, v)
	}
}

// reachStep deals with a step whose edges say that it is to run.
func (m *Machine) reachStep(r *run, v *vertex) {
	switch kept, isKept := r.setup.Carry.kept(v.name); {
	case isKept:
		m.record(r, v, kept)
	case v.progress.Bypassed:
		m.record(r, v, Progress{State: StepSkipped, Bypassed: true, Reason: v.progress.Reason})
	case v.pools != nil:
		v.enqueue()
		m.fillPools(r, v.spec.Place.Stage)
	case v.spec.When != "":
		chore := task.Chore{Condition: &task.Condition{Text: v.spec.When, Vars: r.vars(v)}}
		m.record(r, v, Progress{State: StepRunning, Deciding: true, Task: m.delegate(r, v, chore)})
	default:
		m.startStep(r, v)
	}
}

// vars is all that a step sees, each layer beating the one before.
func (r *run) vars(v *vertex) param.Vars {
	return param.Merge(v.spec.Vars, v.inherited().vars(), r.setup.Plan.Root.Vars, r.setup.Given)
}

func (m *Machine) delegate(r *run, v *vertex, chore task.Chore) string {
	owner := core.Owner{Kind: choreOwner, ID: stepKey(r, v)}
	return m.peers.Tasks.Create(task.Task{Node: task.Leader, Owner: owner, Work: task.Work{Chore: &chore}}, 0)
}

func (m *Machine) startStep(r *run, v *vertex) {
	progress := Progress{State: StepRunning, Started: m.ledger.Now()}
	var child *run
	var err error
	switch step := v.spec; step.Type() {
	case spec.StepRun, spec.StepPlaybook, spec.StepFunction, spec.StepJob:
		progress.JID, err = m.startJob(r, v)
	case spec.StepWorkflow:
		if child, err = m.createChild(r, v); err == nil {
			progress.Child = child.Summary.ID
		}
	case spec.StepApproval:
		m.openGate(r, v, &progress)
	case spec.StepEmit:
		data := step.Emit.Data
		if data == nil {
			data = json.RawMessage("{}")
		}
		m.ledger.EmitAs("run:"+r.Summary.ID, step.Emit.Tag, data)
		progress.State = StepSuccess
	case spec.StepWait:
		m.waits.Set(stepKey(r, v), progress.Started.Add(time.Duration(*step.Wait)))
	case spec.StepProjectUpdate:
		progress.Task, err = m.fetchProject(r, v)
	case spec.StepInventoryUpdate:
		err = m.readSources(r, v, &progress)
	case spec.StepManagement:
		before := progress.Started.AddDate(0, 0, -step.Management.KeptDays())
		progress.Task = m.delegate(r, v, task.Chore{Cleanup: &task.Cleanup{Job: step.Management.Job, Before: before}})
	case spec.StepValidateIPs:
		err = m.validateAddresses(r, v)
	case spec.StepJoin:
		progress.State = StepSuccess
	}
	if err != nil {
		progress.State, progress.Reason = StepFailed, err.Error()
	}
	if m.record(r, v, progress); child != nil {
		m.admit(child)
	}
}

// stopStep ends a step that has not started or only waits. Work under way is stopped only if kills is set.
func (m *Machine) stopStep(r *run, v *vertex, kills bool) {
	switch progress := v.progress; {
	case progress.State == StepPending:
		progress.State = StepSkipped
		m.record(r, v, progress)
	case !progress.State.active():
	case progress.Child != "":
		if child := m.runs.Get(core.IDKey(progress.Child)); child != nil {
			m.halt(child, halt{State: RunCanceled, Reason: "ended with run " + r.Summary.ID, Kills: kills})
			m.advance(child)
		}
	case progress.Gate != "":
		m.peers.Gates.Close(progress.Gate, gate.Canceled)
	case progress.Task != "" && (kills || progress.Deciding):
		m.peers.Tasks.Cancel(progress.Task)
	case progress.JID != "" && kills:
		_, _ = m.peers.Jobs.Cancel(progress.JID) // the job of an active step is running
	case progress.JID == "" && progress.Task == "":
		m.waits.Clear(stepKey(r, v))
		m.peers.Addresses.CancelBatch(stepKey(r, v))
		m.endStep(r, v, StepCanceled, "", nil)
	}
}

func (m *Machine) endStep(r *run, v *vertex, state StepState, reason string, artifacts param.Vars) {
	progress := v.progress
	progress.State, progress.Reason, progress.Artifacts, progress.Sourced = state, reason, artifacts, nil
	m.record(r, v, progress)
	m.advance(r)
}

func (m *Machine) waitEnded(key string) {
	r, v := m.locateKey(key)
	m.endStep(r, v, StepSuccess, "", nil)
}

func (m *Machine) choreEnded(t *task.Task, result task.Result) {
	r, v := m.locateKey(t.Owner.ID)
	switch {
	case t.Canceled:
		m.endStep(r, v, StepCanceled, "", nil)
	case !result.Success:
		m.endStep(r, v, StepFailed, result.Reason, nil)
	case v.progress.Deciding && string(result.Return) == "true":
		m.startStep(r, v)
		m.advance(r)
	case v.progress.Deciding:
		m.endStep(r, v, StepSkipped, "its condition does not hold", nil)
	case v.spec.ProjectUpdate != "":
		m.projectFetched(r, v, result)
	default:
		m.endStep(r, v, StepSuccess, string(result.Return)+" deleted", nil)
	}
}

func (m *Machine) validateAddresses(r *run, v *vertex) error {
	step := v.spec.ValidateIPs
	addition := ipqueue.Addition{Addresses: step.Addresses, Validation: step.Validation}
	if step.AddressesFrom != "" {
		var more []string
		var text string
		if value := r.vars(v)[step.AddressesFrom]; json.Unmarshal(value, &text) == nil {
			more = strings.Fields(strings.ReplaceAll(text, ",", " "))
		} else if json.Unmarshal(value, &more) != nil {
			return fmt.Errorf("variable %q is missing, or is neither a text nor a list of addresses", step.AddressesFrom)
		}
		addition.Addresses = slices.Concat(step.Addresses, more)
	}
	return m.peers.Addresses.StartBatch(stepKey(r, v), addition)
}

func (m *Machine) workEnded(key string, end core.End) {
	r, v := m.locateKey(key)
	state := StepState(end.Outcome)
	if end.Outcome == core.Recovered {
		state, v.progress.Tainted = StepSuccess, true
	}
	if end.Noun == "run" && end.Outcome != core.Succeeded {
		end.Reason = "run " + end.ID + " ended as " + string(end.Outcome) + ": " + end.Reason
	}
	v.progress.Failed, v.progress.Bypassed = end.FailedNodes, end.Outcome == core.Skipped
	switch {
	case v.spec.InventoryUpdate == "":
		m.endStep(r, v, state, end.Reason, param.Merge(r.setup.Carry.partial(v.name), end.Artifacts))
	case state == StepSuccess:
		m.sourceRead(r, v, end.Artifacts)
	default:
		m.endStep(r, v, state, end.Reason, nil)
	}
}
