package graph

import (
	"fmt"
	"strings"
	"testing"

	"opsmesh/fsm/spec"
	"opsmesh/fsm/workflow"
)

// runOf reads steps such as "a b,c d e": a name, then its children on success, on failure and always. "-" is none.
func runOf(steps ...string) workflow.Run {
	run := workflow.Run{Steps: map[string]workflow.Step{}}
	for _, step := range steps {
		words := strings.Fields(step + " - - -")
		list := func(i int) []string {
			return strings.FieldsFunc(words[i], func(r rune) bool { return r == ',' || r == '-' })
		}
		run.Order = append(run.Order, words[0])
		run.Steps[words[0]] = workflow.Step{Edges: spec.Edges{OnSuccess: list(1), OnFailure: list(2), Always: list(3)}}
	}
	return run
}

func picture(run workflow.Run, selected string, width, height int) (drawn string) {
	compact, _ := Draw(run)
	for _, line := range compact.View(run, selected, &Camera{}, width, height) {
		drawn += "\n" + strings.TrimRight(line.String(), " ")
	}
	return drawn
}

func TestPictures(t *testing.T) {
	for name, c := range map[string]struct {
		run  workflow.Run
		want string
	}{
		"each kind of edge": {runOf("a b,c", "b d", "c d", "d e f", "e - - f", "f"), `
 ○ a ┬─▸ ○ b ┬─▸ ○ d ┬─▸ ○ e ───────── always ┬─▸ ○ f
     │       │       │                        │
     ╰─▸ ○ c ╯       ╰── on failure ──────────╯`},
		"a long edge": {runOf("a b,d", "b c", "c d", "d"), `
 ○ a ┬─▸ ○ b ─▸ ○ c ┬─▸ ○ d
     │              │
     ╰──────────────╯`},
		"edges that cross": {runOf("a c,d", "b c", "c", "d"), `
 ○ a ─╮
      ├─┬─▸ ○ c
 ○ b ─│─╯
      ╰───▸ ○ d`},
	} {
		if got := picture(c.run, "a", 100, 20); got != c.want {
			t.Errorf("%s:%s", name, got)
		}
	}
}

func TestLargeGraphsPanToTheSelection(t *testing.T) {
	var chain, fan, names []string
	for i := range 500 {
		chain = append(chain, fmt.Sprintf("s%d s%d report", i, i+1))
		fan, names = append(fan, fmt.Sprintf("s%d report", i)), append(names, fmt.Sprint("s", i))
	}
	for name, run := range map[string]workflow.Run{
		"chain": runOf(append(chain, "s500", "report")...),
		"fan":   runOf(append(append([]string{"first " + strings.Join(names, ",")}, fan...), "report")...),
	} {
		if got := picture(run, "s321", 78, 8); !strings.Contains(got, " s321 ") || !strings.Contains(got, " s320 ") {
			t.Errorf("%s:%s", name, got)
		}
		if compact, _ := Draw(run); min(compact.Width, compact.Height) > 40 {
			t.Errorf("the %s takes %dx%d cells", name, compact.Width, compact.Height)
		}
	}
}
