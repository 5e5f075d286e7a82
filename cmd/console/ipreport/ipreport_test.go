package ipreport

import (
	"strings"
	"testing"
	"time"

	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/ipqueue"
	"opsmesh/fsm/ipqueue/survey"
	"opsmesh/fsm/task"
)

func TestTextFromOutsideStaysText(t *testing.T) {
	const markup = `<script>alert("x")</script>`
	var reporter survey.Reporter
	reporter.Add(ipqueue.Summary{Address: "127.1.0.17", Judgement: ipqueue.Judgement{Result: ipqueue.Fail}},
		survey.Evidence{Reason: markup, Checks: []task.Check{{Source: "egress", Target: markup}}}, survey.Shown)
	var page strings.Builder
	fsmtest.Equal(t, "error", Write(&page, reporter.Report(time.Time{}, nil), ipqueue.Filter{Cause: markup}), nil)
	fsmtest.Equal(t, "markup", strings.Contains(page.String(), "<script"), false)
	for _, want := range []string{"&lt;script&gt;",
		`<path class="f" d="M1 1h1v1h-1z"><title>127.1.0.17: fail</title>`} {
		fsmtest.Equal(t, want, strings.Contains(page.String(), want), true)
	}
}

func TestAShareIsNeverRoundedToAllOrNothing(t *testing.T) {
	got := []string{percent(0, 0), percent(1, 100_000), percent(1, 2), percent(99_999, 100_000), percent(7, 7)}
	fsmtest.Equal(t, "shares", got, []string{"0", "0.1", "50", "99.9", "100"})
}
