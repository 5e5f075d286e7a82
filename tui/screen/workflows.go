package screen

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"opsmesh/fsm/access"
	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/workflow"
	"opsmesh/tui/rows"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

// resourceChanges starts the tags of the events that tell of an apply or a delete.
const resourceChanges = "mesh/audit/resource/"

// launchable is what a run can be started from.
type launchable struct {
	spec.Header
	Vars spec.Vars `json:"vars"`

	source json.RawMessage
}

var launchableKind = rows.Kind[launchable]{
	Key:   func(l launchable) string { return l.Name + " " + string(l.Kind) },
	Words: func(l launchable) []string { return []string{l.Name, string(l.Kind), l.Description} },
}

func queryLaunchables(env *ui.Env) *ui.Query[*rows.Table[launchable]] {
	query := ui.NewQuery(env, func(ctx context.Context) (*rows.Table[launchable], error) {
		sources, err := env.Mesh.Resources(ctx, string(spec.KindWorkflow))
		all := make([]launchable, len(sources))
		for i, source := range sources {
			all[i].source, err = source, errors.Join(err, json.Unmarshal(source, &all[i]))
		}
		return rows.New(launchableKind, all), err
	}, resourceChanges)
	query.Value = rows.New(launchableKind, nil)
	return query
}

// queried is a browser's table that a query fills.
func queried[T any](query *ui.Query[*rows.Table[T]]) func() *rows.Table[T] {
	return func() *rows.Table[T] {
		query.Sync()
		return query.Value
	}
}

// answered gives the words once the query has its answer.
func answered[T any](query *ui.Query[T], words string) func() string {
	return func() string {
		if !query.Loaded {
			return query.Excuse()
		}
		return words
	}
}

func newWorkflows(env *ui.Env, query *ui.Query[*rows.Table[launchable]]) ui.Screen {
	return &browser[launchable]{
		env: env, title: "workflows", table: queried(query),
		list: ui.NewList(env, []ui.Column[launchable]{
			{Title: "NAME", Max: 32, Cell: func(l launchable) text.Line { return text.Strong.Of(l.Name) }},
			{Title: "KIND", Cell: func(l launchable) text.Line { return text.Muted.Of(string(l.Kind)) }},
			{Title: "DESCRIPTION", Max: 20, Cell: func(l launchable) text.Line { return text.Plain.Of(l.Description) }},
		}),
		empty:  answered(query, "No workflow is applied.\nAdd one with: opsmesh apply -f FILE"),
		name:   func(l launchable) string { return l.Name },
		detail: func(l launchable) ui.Screen { return sourcePage(env, l.Ref(), l.source) },
		actions: func(l launchable) []ui.Binding {
			return []ui.Binding{startBinding(env, l, "start", "enter", "s").Unless(l.Name == "", nothingSelected)}
		},
	}
}

func sourcePage(env *ui.Env, title string, source json.RawMessage) *page {
	lines := text.JSON(source)
	return newPage(env, title, func(sheet *text.Sheet) { sheet.Lines = lines })
}

func startBinding(env *ui.Env, l launchable, does string, keys ...string) ui.Binding {
	return ui.Bind(does, func() { askLaunch(env, l) }, keys...).Needing(access.Operate)
}

// question is a field of the launch form, and the way to read its answer. No answer leaves the default.
type question struct {
	variable string
	field    *ui.Field
	answer   func() (json.RawMessage, error)
}

// variableQuestion keeps a variable's type: text stays text, and anything else is read as JSON.
func variableQuestion(name string, value json.RawMessage) question {
	var shown string
	isText := json.Unmarshal(value, &shown) == nil && string(value) != "null"
	if !isText {
		shown = string(value)
	}
	field := ui.TextField(name, shown, "")
	untouched := field.Value()
	return question{name, field, func() (json.RawMessage, error) {
		switch typed := field.Value(); {
		case typed == untouched:
			return nil, nil
		case isText:
			return core.JSON(typed), nil
		case json.Valid([]byte(typed)):
			return json.RawMessage(typed), nil
		}
		return nil, fmt.Errorf("%s must be JSON, as its default %.40s is", name, value)
	}}
}

func askLaunch(env *ui.Env, l launchable) {
	var questions []question
	for _, name := range slices.Sorted(maps.Keys(l.Vars)) {
		questions = append(questions, variableQuestion(name, l.Vars[name]))
	}
	var started workflow.Run
	dialog := &ui.Dialog{Title: "Start " + l.Name + "?", Verb: "Start", Form: true, After: func() { env.Open(openRun(env, started.ID)) }}
	if l.Description != "" {
		dialog.Body = ui.Prose(l.Description)
	}
	for _, q := range questions {
		dialog.Fields = append(dialog.Fields, q.field)
	}
	dialog.Submit = func() (ui.Action, error) {
		launch := workflow.Launch{Workflow: l.Name, Vars: spec.Vars{}}
		for _, q := range questions {
			answer, err := q.answer()
			if err != nil {
				return nil, err
			}
			if answer != nil {
				launch.Vars[q.variable] = answer
			}
		}
		return func(ctx context.Context) (_ string, err error) {
			started, err = env.Mesh.StartRun(ctx, launch)
			return "Started run " + started.ID, err
		}, nil
	}
	env.Ask(dialog)
}
