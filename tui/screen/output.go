package screen

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"opsmesh/fsm/task"
	"opsmesh/mesh/client"
	"opsmesh/mesh/schema"
	"opsmesh/tui/text"
)

// Each node may print megabytes, so whole outputs are read for only a few nodes at a time.
const (
	nodesAtOnce = 10
	// mostLines bounds the output of all the nodes that are shown together.
	mostLines = 50_000
)

// abridgedJob reads a job with only a part of each long return, as the list of jobs has it.
func abridgedJob(ctx context.Context, mesh *client.Client, jid string) (schema.Job, error) {
	jobs, err := mesh.Jobs(ctx, client.Page{After: jid + "0", Limit: 1})
	if err == nil && (len(jobs) == 0 || jobs[0].JID != jid) {
		err = &client.Error{Status: http.StatusNotFound, Message: "job " + jid + " is not kept"}
	}
	if err != nil {
		return schema.Job{}, err
	}
	return jobs[0], nil
}

// failuresFirst orders a job's nodes.
func failuresFirst(j schema.Job) []string {
	failed := func(node string) int {
		if result, returned := j.Results[node]; returned && !result.Success {
			return 1
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(j.Nodes), func(a, b string) int { return failed(b) - failed(a) })
}

// nodeLines heads what a node printed with how it ended.
func nodeLines(j schema.Job, node string, body []text.Line) []text.Line {
	heading := text.Cat(text.Marked("running", node), text.Muted.Of("  no return yet"))
	if result, returned := j.Results[node]; returned {
		ending := string(result.Ending)
		if result.Ending == task.Returned {
			ending = fmt.Sprintf("exit code %d", result.Retcode)
		}
		heading = text.Join("  ", marked(result.Success, node), text.Muted.Of(ending), text.Plain.Of(result.Reason))
	}
	return append([]text.Line{heading}, text.Indent(body, 2)...)
}

// lastLines gives the end of some output, and says so if that is not all.
func lastLines(output string, most int) []text.Line {
	start := len(output)
	for kept := 0; start > 0 && kept <= most; kept++ {
		start = max(0, strings.LastIndexByte(output[:start], '\n'))
	}
	if start == 0 {
		return text.Plain.Lines(output)
	}
	note := text.Warn.Of(text.Count(strings.Count(output[:start+1], "\n"), "earlier line") + " left out; the command line prints them")
	return append([]text.Line{note}, text.Plain.Lines(output[start+1:])...)
}

func returnLines(result task.Result, most int) (lines []text.Line) {
	output, isText := typed(result.Return)
	if !isText && len(output) < 16*most {
		return text.JSON(result.Return)
	}
	if lines = lastLines(output, most); result.Abridged {
		lines = append(lines, text.Warn.Of("This is a part of it; opsmesh job show prints it all"))
	}
	return lines
}

func readReturns(ctx context.Context, mesh *client.Client, jid string) (j schema.Job, lines []text.Line, err error) {
	if j, err = abridgedJob(ctx, mesh, jid); err == nil && len(j.Nodes) <= nodesAtOnce {
		j, err = mesh.Job(ctx, jid)
	}
	for _, node := range failuresFirst(j) {
		var body []text.Line
		if result := j.Results[node]; cmp.Or(string(result.Return), "null") != "null" {
			body = returnLines(result, max(3, mostLines/len(j.Nodes)))
		}
		lines = append(lines, nodeLines(j, node, body)...)
	}
	return j, lines, err
}
