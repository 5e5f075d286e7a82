package jinja_test

import (
	"encoding/json"
	"strings"
	"testing"

	"opsmesh/fsm/budget"
	"opsmesh/fsm/core"
	"opsmesh/fsm/jinja"
)

const event = `{"event": {"n": 2, "f": 1.10, "big": 123456789012345678901, "s": "Web-01", "path": "/etc//app/x.conf",
	"map": {"a": [1, true, null]}, "trap": "{{ 7 * 7 }}", "items": [3, 4]}}`

func renderIn(t *testing.T, scope string, value any) (any, error) {
	t.Helper()
	values, err := jinja.Decode([]byte(scope))
	if err != nil {
		t.Fatal(err)
	}
	template, _ := jinja.Compile(value) // a refused one fails when it is rendered
	sources := func(source func([]byte, any)) { source([]byte(scope), values) }
	return template.Render(budget.New(t.Context()), jinja.NewScope(values.(map[string]any), sources))
}

func render(t *testing.T, value any) (string, error) {
	t.Helper()
	result, err := renderIn(t, event, value)
	return string(core.JSON(result)), err
}

func TestRender(t *testing.T) {
	for text, want := range map[string]string{
		`plain {% text`:                         `"plain {% text"`,
		`{{ event.n }}`:                         `2`,
		`{{ event.f }}`:                         `1.10`,
		`{{ event.n + 1 }}`:                     `3`,
		`n={{ event.n }} {{ event.big }}`:       `"n=2 123456789012345678901"`,
		`{{ event.map | default({}) }}`:         `{"a":[1,true,null]}`,
		`{{ event.absent | default({}) }}`:      `{}`,
		`{{ 'a' if event.n > 1 else 'b' }}`:     `"a"`,
		`{{ event.absent is not defined }}`:     `true`,
		`{{ event.n is not none }}`:             `true`,
		`{{ event.trap }}`:                      `"{{ 7 * 7 }}"`,
		`x {{ event.trap | lower }}`:            `"x {{ 7 * 7 }}"`,
		`{{ event['items'] }}`:                  `[3,4]`,
		`{{ event.s.split('-')[0] }}`:           `"Web"`,
		`{{ event.path | basename }}`:           `"x.conf"`,
		`{{ event.path | normpath | dirname }}`: `"/etc/app"`,
		`{{ 'Yes' | bool }}`:                    `true`,
		`{{ event.s | regex_replace('web-(\\d+)', '$\\1', ignorecase=true) }}`:        `"$01"`,
		`{% for i in event['items'] %}{% if (i > 3) %}{{ i }}{% endif %}{% endfor %}`: `4`,
	} {
		if got, err := render(t, text); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	nested := map[string]any{"{{ key }}": []any{"{{ event.n }}", json.Number("5")}}
	if got, err := render(t, nested); got != `{"{{ key }}":[2,5]}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		`{{ event.absent }}`:                   "absent",
		`a {{ nobody }}`:                       "nobody",
		`{{ [nobody] }}`:                       "nobody",
		`{{ event.s | to_nice_yaml }}`:         `filter "to_nice_yaml" is not supported`,
		`{{ event.s is not shiny }}`:           `test "shiny" is not supported`,
		`{{ lookup('env', 'HOME') }}`:          `function "lookup" is not supported`,
		`{% include '/etc/hostname' %}{{ 1 }}`: `statement "include" is not supported`,
		`{{ event.n + }}`:                      "template",
		`{{ 1 % 0 }}`:                          "divide by zero",
		`a{{ event.s * 200000 }}`:              "larger than 1 MiB",
	} {
		if _, err := render(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
