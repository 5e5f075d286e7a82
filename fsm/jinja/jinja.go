// Package jinja renders the templates in a rulebook as ansible-rulebook does: an undefined name is an error, and a
// lone {{ expression }} keeps its type. Values are those that encoding/json decodes with UseNumber.
// A result is never rendered again, so text from an event stays text.
package jinja

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/nikolalohinski/gonja/v2/loaders"
	"github.com/nikolalohinski/gonja/v2/nodes"

	"opsmesh/fsm/condition"
)

const maxOutput = 1 << 20

// IsTemplate reports whether text is rendered, rather than taken as it stands.
func IsTemplate(text string) bool {
	return strings.Contains(text, "{{") && strings.Contains(text, "}}")
}

// Template is a value in which any text, though no key, may be a template.
type Template struct {
	source any
	render renderer
}

type renderer func(*Scope) (any, error)

// Compile checks a value's templates, and refuses those that use what is not supported.
func Compile(value any) (*Template, error) {
	render, err := compile(value)
	return &Template{source: value, render: render}, err
}

// Render gives the value with its templates filled in. It may share memory with the scope.
func (t *Template) Render(scope *Scope) (any, error) { return t.render(scope) }

func compile(value any) (renderer, error) {
	if text, ok := value.(string); ok && IsTemplate(text) {
		render, err := compileText(text)
		if err != nil {
			return nil, fmt.Errorf("template %.200q: %w", text, err)
		}
		return render, nil
	}
	parts, err := mapValues(value, func(item any) (any, error) { return compile(item) })
	return func(scope *Scope) (any, error) {
		return mapValues(parts, func(part any) (any, error) { return part.(renderer)(scope) })
	}, err
}

func compileText(text string) (render renderer, err error) {
	defer contain(&err)
	if err := survey(text); err != nil {
		return nil, err
	}
	loader := loaders.MustNewMemoryLoader(map[string]string{"/": text})
	parsed, err := exec.NewTemplate("/", settings, loader, environment())
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	evaluate := func(scope *Scope) (any, error) {
		var out boundedText
		err := parsed.Execute(&out, scope.context())
		return out.text.String(), err
	}
	if parts := parsed.Root().Nodes; len(parts) == 1 {
		if lone, ok := parts[0].(*nodes.Output); ok {
			evaluate = func(scope *Scope) (any, error) { return native(lone, scope) }
		}
	}
	return shortcut(text, func(scope *Scope) (value any, err error) {
		defer contain(&err)
		if value, err = evaluate(scope); err != nil {
			return nil, fmt.Errorf("template %.200q: %.400s", text, err.Error())
		}
		return value, nil
	}), nil
}

// shortcut serves the commonest template, a lone path, quickly and with numbers exactly as they were written.
func shortcut(text string, general renderer) renderer {
	inner, opens := strings.CutPrefix(text, "{{")
	inner, closes := strings.CutSuffix(inner, "}}")
	path, err := condition.ParsePath(inner)
	if !opens || !closes || err != nil {
		return general
	}
	return func(scope *Scope) (any, error) {
		if value, found := path.Lookup(scope.values); found {
			return value, nil
		}
		return general(scope)
	}
}

func native(output *nodes.Output, scope *Scope) (any, error) {
	env := *environment()
	env.Context = scope.context()
	evaluator := exec.Evaluator{Config: settings, Environment: &env}
	chosen := output.Expression
	if output.Condition != nil {
		if test := evaluator.Eval(output.Condition); test.IsError() {
			return nil, test
		} else if !test.IsTrue() {
			chosen = output.Alternative
		}
	}
	if chosen == nil {
		return "", nil
	}
	value := evaluator.Eval(chosen).ToGoSimpleType(false)
	if err, failed := value.(error); failed {
		return nil, err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return Decode(encoded)
}

// contain keeps a template that makes the library panic, as "1 % 0" does, from stopping the leader.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the template failed: %v", cause)
	}
}

type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxOutput {
		return 0, errors.New("the result is larger than 1 MiB")
	}
	return b.text.Write(p)
}

// Decode reads JSON into the values that templates and conditions take. No JSON at all is null.
func Decode(raw []byte) (value any, err error) {
	if len(raw) == 0 {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}
