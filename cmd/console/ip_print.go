package main

import (
	"cmp"
	"fmt"
	"strconv"

	"opsmesh/fsm/ipqueue"
	"opsmesh/mesh/schema"
)

func (a *app) printAddresses(addresses []ipqueue.Address, err error) error {
	return list(a, addresses, err, "ADDRESS,STATE,RESULT,VALIDATOR,FINISHED,REASON,NOTE",
		func(a ipqueue.Address) []string {
			return []string{a.Address, string(a.State), string(a.Result), a.Validator, clock(a.Finished),
				a.Reason, a.Note}
		})
}

func (a *app) printAddress(address ipqueue.Address) {
	var fields table
	fields.field("Address", address.Address)
	fields.field("State", string(address.State))
	fields.field("Result", string(address.Result))
	fields.field("Previous", string(address.Previous))
	fields.field("Checked", clock(address.Checked))
	fields.field("Reason", address.Reason)
	fields.field("Note", address.Note)
	fields.field("Validation", address.Validation)
	if address.Attempt > 0 {
		fields.field("Attempt", fmt.Sprintf("%d, on %s", address.Attempt, address.Validator))
	}
	if address.SelfCheck != nil {
		fields.field("Egress IP", cmp.Or(address.SelfCheck.Detected, "no IP echo answered"))
	}
	fields.field("Finished", clock(address.Finished))
	a.printTable(fields)
	checks := table{{"SOURCE", "CHECK", "TARGET", "RESULT", "LATENCY", "REASON"}}
	paths := table{{"SOURCE", "CHECK", "TARGET", "PATH"}}
	for _, check := range address.Checks {
		if check.Path != nil {
			paths.add(check.Source, string(check.Type), check.Target, check.Path.String())
		}
		result := "FAILED"
		if check.Success {
			result = "ok"
		}
		checks.add(check.Source, string(check.Type), check.Target, result, fmt.Sprintf("%.1f ms", check.LatencyMS),
			cmp.Or(check.Reason, check.Answer))
	}
	sources := table{{"SOURCE", "NODE", "REPORTED", "COMPLETE"}}
	for _, source := range address.Sources {
		sources.add(source.Name, source.Node, fmt.Sprintf("%d of %d", source.Reported, source.Expected),
			strconv.FormatBool(source.Complete))
	}
	trail := table{{"TIME", "EVENT", "DETAIL"}}
	for _, note := range address.Trail {
		trail.add(clock(note.Time), note.Event, note.Detail)
	}
	a.printBelow(checks, paths, sources, trail)
}

func (a *app) printAttempts(attempts []ipqueue.Address, err error) error {
	return list(a, attempts, err, "FINISHED,ATTEMPT,VALIDATOR,OUTCOME,REASON", func(attempt ipqueue.Address) []string {
		outcome := attempt.Outcome()
		if attempt.State == ipqueue.Queued {
			outcome = "retried"
		}
		return []string{clock(attempt.Finished), strconv.Itoa(attempt.Attempt), attempt.Validator, outcome,
			attempt.Reason}
	})
}

func (a *app) printQueues(queues []ipqueue.QueueStatus) {
	rows := table{{"VALIDATION", "QUEUED", "ACTIVE", "STATE"}}
	for _, q := range queues {
		rows.add(q.Validation, strconv.Itoa(q.Queued), strconv.Itoa(q.Active), cmp.Or(q.Reason, "running"))
	}
	a.printTable(rows)
}

func (a *app) printValidationStatus(status schema.ValidationStatus) {
	a.printQueues(status.Queues)
	for _, queue := range status.Queues {
		if queue.Notice != "" {
			a.printf("%s: %s", queue.Validation, queue.Notice)
		}
	}
	validators := table{{"VALIDATION", "VALIDATOR", "ADDRESS", "STATE"}}
	for _, v := range status.Validators {
		validators.add(v.Validation, v.Node, v.Address, cmp.Or(v.Problem, "ready"))
	}
	states, verdicts, unjudged := table{{"STATE", "ADDRESSES"}}, table{{"VERDICT", "ADDRESSES"}}, status.Total
	for _, state := range ipqueue.States {
		if count := status.States[state]; count > 0 {
			states.add(string(state), strconv.Itoa(count))
		}
	}
	states.add("all", strconv.Itoa(status.Total))
	for _, result := range ipqueue.Verdicts {
		verdicts.add(string(result), strconv.Itoa(status.Results[result]))
		unjudged -= status.Results[result]
	}
	verdicts.add("none yet", strconv.Itoa(unjudged))
	a.printBelow(validators, states, verdicts)
}

func (a *app) printReceipt(receipt ipqueue.Receipt, err error) error {
	if receipt.Queue.Paused || receipt.Queue.Notice != "" {
		a.noteQueue(receipt.Queue)
	}
	return show(a, receipt, err, func() {
		a.printf("%d queued, %d already under way", receipt.Changed, receipt.Unchanged)
	})
}

func (a *app) noteQueue(queue ipqueue.QueueStatus) {
	a.notef("validation %s: %s", queue.Validation, cmp.Or(queue.Reason, queue.Notice, "going on"))
}
