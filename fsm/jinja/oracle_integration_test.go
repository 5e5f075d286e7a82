//go:build integration

package jinja_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"opsmesh/fsm/core"
	"opsmesh/fsm/jinja"
)

var (
	seed  = flag.Uint64("jinja.seed", 1, "of the generated templates")
	count = flag.Int("jinja.count", 10_000, "of the generated templates")
)

func TestAgreesWithJinja2Integration(t *testing.T) {
	data := core.JSON(json.RawMessage(generatedData))
	scope := `{"event":` + string(data) + `,"data":` + string(data) + `}`
	input, g := []string{scope}, newGenerator(*seed)
	var sources []string
	for seen := map[string]bool{}; len(sources) < *count; {
		if source := g.template(); !seen[source] {
			seen[source], sources, input = true, append(sources, source), append(input, string(core.JSON(source)))
		}
	}
	oracle := exec.CommandContext(t.Context(), "/usr/bin/python3", "testdata/oracle.py")
	oracle.Stdin, oracle.Stderr = strings.NewReader(strings.Join(input, "\n")), os.Stderr
	output, err := oracle.Output()
	answers := bytes.Split(bytes.TrimSpace(output), []byte("\n"))
	if err != nil || len(answers) != len(sources) {
		t.Fatalf("%d answers to %d templates: %v", len(answers), len(sources), err)
	}
	var values, failures, differences int
	for i, source := range sources {
		decoded, _ := jinja.Decode(answers[i])
		want, succeeds := decoded.(map[string]any)["value"]
		switch got, err := renderIn(t, scope, source); {
		case err != nil && strings.Contains(err.Error(), "internal error"):
			t.Errorf("%q: %v", source, err)
		case !succeeds && err != nil:
			failures++
		case succeeds && err == nil && sameJSON(got, want):
			values++
		case err != nil && strings.Contains(err.Error(), "has no group"): // in a branch that Jinja2 did not take
		default:
			differences++
			t.Errorf("%q\n\tgot %s, %v\n\tJinja2: %s", source, core.JSON(got), err, answers[i])
		}
		if differences == 30 {
			t.FailNow()
		}
	}
	t.Logf("%d templates give the same value, and %d fail in both", values, failures)
	if values < len(sources)/2 {
		t.Error("too few of the templates give a value")
	}
}

// sameJSON tells 1 from 1.0, but not 1.0 from 1.00.
func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameJSON)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameJSON)
	case json.Number:
		b, _ := b.(json.Number)
		x, _ := a.Float64()
		y, _ := b.Float64()
		return a == b || (x == y && strings.ContainsAny(string(a), ".e") && strings.ContainsAny(string(b), ".e"))
	}
	return a == b
}
