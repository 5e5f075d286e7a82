package reactor

import (
	"encoding/json"
	"slices"

	"opsmesh/fsm/conceal"
	"opsmesh/fsm/core"
	"opsmesh/fsm/jinja"
	"opsmesh/fsm/secret"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/rulebook"
)

// action is one of a rule's actions, compiled.
type action struct {
	rulebook.Action
	kind string
	// arguments has the secrets that are written in the action opened, and masked.
	arguments [2]rulebook.Arguments
	// secret means that it holds such a secret, or reads a secret variable of the rulebook.
	secret bool
	// declared is the variables that the action names itself.
	declared []string
}

// openVars also hides the secrets among variables that were stored before they would have been sealed.
func (b *book) openVars(keys Keys) {
	open, shown := param.Vars{}, param.Vars{}
	for name, value := range b.Vars {
		hidden, err := conceal.Variable(name, value, keys.SealValue)
		if err != nil {
			hidden = keys.SealValue(value)
		}
		open[name], shown[name] = opened.of(hidden, keys.OpenValue), masked.of(hidden, nil)
		if secret.Within(hidden) {
			b.secretVars = append(b.secretVars, name)
		}
	}
	b.rawVars[opened], b.rawVars[masked] = open, shown
}

func (b *book) compileAction(written rulebook.Action, keys Keys) action {
	a := action{Action: written, kind: written.Types()[0], declared: written.Declared()}
	a.arguments[masked], _ = written.ArgumentsWith(func(raw json.RawMessage) json.RawMessage {
		hidden := sealLiterals(raw, keys)
		a.secret = a.secret || secret.Within(hidden)
		return masked.of(hidden, nil)
	})
	a.arguments[opened] = a.arguments[masked]
	if a.secret {
		open := func(raw json.RawMessage) json.RawMessage { return opened.of(raw, keys.OpenValue) }
		a.arguments[opened], _ = written.ArgumentsWith(open)
	}
	if len(b.secretVars) > 0 {
		reads := func(name string) bool { return slices.Contains(b.secretVars, name) }
		templates := a.arguments[opened]
		a.secret = a.secret || slices.ContainsFunc(templates.Names(), reads) || templates.ReadsAllVars()
	}
	return a
}

// sealLiterals seals the secrets in an action that was stored before apply would have.
func sealLiterals(raw json.RawMessage, keys Keys) json.RawMessage {
	hidden, err := conceal.Variable("", raw, func(found json.RawMessage) json.RawMessage {
		if jinja.IsTemplate(string(found)) {
			return found
		}
		return keys.SealValue(found)
	})
	if err != nil {
		return core.JSON(keys.SealValue(raw))
	}
	return hidden
}
