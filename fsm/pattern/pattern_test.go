package pattern_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"opsmesh/fsm/budget"
	"opsmesh/fsm/pattern"
)

func compile(t *testing.T, source string, flags pattern.Flags) *pattern.Pattern {
	t.Helper()
	p, err := pattern.Compile(source, flags)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestDialectsAtTheirEdges(t *testing.T) {
	for _, c := range []struct {
		source, text string
		python, java bool
	}{
		{`a$`, "a\n", true, true},
		{`a$`, "a\r\n", false, true},
		{`a\Z`, "a\n", false, true},
		{`a.b`, "a\rb", true, false},
		{`^\w+$`, "привет", true, false},
		{`^\d$`, "٣", true, false},
		{`\s`, "\v", true, true},
		{`(?i)é`, "É", true, false},
		{`\bé`, "aé", false, false},
		{`(?m)^$`, "a\n", true, false},
		{`^(?!test)(\w+)-\1(?<=b)$`, "web-web", true, true},
		{`^(?>a+)a`, "aaa", false, false},
		{`^(ab){300}$`, strings.Repeat("ab", 300), true, true},
	} {
		for flags, want := range map[pattern.Flags]bool{0: c.python, pattern.Java: c.java} {
			if compile(t, c.source, flags).Matches(budget.New(t.Context()), c.text) != want {
				t.Errorf("%s on %.20q with flags %d: want %v", c.source, c.text, flags, want)
			}
		}
	}
}

func TestAnEmptyMatchMayFollowAnother(t *testing.T) {
	var found []string
	for match := range compile(t, `x*`, 0).All(budget.New(t.Context()), "axxb") {
		text, _ := match.Group("axxb", 0)
		found = append(found, text)
	}
	if got := strings.Join(found, ","); got != ",xx,," {
		t.Errorf("got %q", got)
	}
}

func TestRefusals(t *testing.T) {
	for source, want := range map[string]string{
		`(a*)*`:                    "can be empty",
		`(?<=a+)b`:                 "fixed length",
		`(a)(?(1)b)`:               "conditional",
		`a(?i)`:                    "at the start",
		`\p{L}`:                    `\p is not supported`,
		`(a\1)`:                    "back-reference",
		`(ab)*+`:                   "possessive",
		`[b-a]`:                    "range",
		`a**`:                      "nothing to repeat",
		`((a{999}){999}){999}`:     "written out",
		`a{99999999999999999999}`:  "written out",
		strings.Repeat("(", 1000):  "nested deeper",
		strings.Repeat("a", 1<<15): "longer than",
	} {
		if _, err := pattern.Compile(source, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", source, err, want)
		}
	}
}

func TestBacktrackingFitsTheBudgetOnTheLargestEvent(t *testing.T) {
	text := strings.Repeat("a", 1<<20)
	for _, source := range []string{`.*error`, `^(a+)+b`, `\w+@\w+`} {
		b := budget.New(t.Context())
		if compile(t, source, pattern.Java).Matches(b, text) || b.Err() != nil {
			t.Errorf("%s: %v", source, b.Err())
		}
	}
}

func TestWhatStaysExponentialIsStopped(t *testing.T) {
	p, text := compile(t, `^(a+)+\1b`, 0), strings.Repeat("a", 100)
	if b := budget.New(t.Context()); p.Matches(b, text) || !errors.Is(b.Err(), budget.ErrExceeded) {
		t.Errorf("got %v", b.Err())
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if b := budget.New(ctx); p.Matches(b, text) || !errors.Is(b.Err(), context.Canceled) {
		t.Errorf("got %v", b.Err())
	}
}

func FuzzMatchesStayWithinTheText(f *testing.F) {
	f.Add(`(?i)(?P<a>[^\d-]+?)(?<!x)\b|\1{2,}`, "ab-12 é", false)
	f.Add(`\Qa\E+\p{L}(?>\x{41}|$)`, "aaéA\r\n", true)
	f.Fuzz(func(t *testing.T, source, text string, java bool) {
		p, err := pattern.Compile(source, map[bool]pattern.Flags{true: pattern.Java}[java])
		if err != nil {
			return
		}
		for match := range p.All(budget.New(t.Context()), text) {
			for number := range p.Groups() + 1 {
				if group, _ := match.Group(text, number); !strings.Contains(text, group) {
					t.Errorf("group %d is %q", number, group)
				}
			}
		}
	})
}
