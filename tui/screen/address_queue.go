package screen

import (
	"cmp"

	"opsmesh/fsm/ipqueue"
	"opsmesh/mesh/schema"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

// pausedQueues gives the queues that keep addresses waiting.
func pausedQueues(env *ui.Env) (concerns []concern) {
	for _, queue := range env.Status.Queues {
		if queue.Paused && (queue.Queued > 0 || env.Addresses.Count(string(ipqueue.Queued)) > 0) {
			concerns = append(concerns, concern{noun: "queue", id: queue.Validation, state: "paused",
				detail: queue.Reason, open: openQueue})
		}
	}
	return concerns
}

func openQueue(env *ui.Env, validation string) ui.Screen {
	query := ui.NewQuery(env, env.Mesh.ValidationStatus, ipqueue.QueueTag(validation))
	return queryPage(env, "queue "+validation, query, func(sheet *text.Sheet, status schema.ValidationStatus) {
		for _, queue := range status.Queues {
			if queue.Validation == validation {
				sheet.Field("State", text.Plain.Lines(cmp.Or(queue.Reason, "running"))...)
				sheet.Field("Waiting", text.Plain.Of(number(queue.Queued)))
			}
		}
		sheet.Heading("Validators")
		for _, v := range status.Validators {
			if v.Validation == validation {
				sheet.Field(v.Node, text.Plain.Lines(cmp.Or(v.Problem, v.Address, "ready"))...)
			}
		}
	}, func(schema.ValidationStatus) []ui.Binding { return []ui.Binding{pauseBinding(env)} })
}
