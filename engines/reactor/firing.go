package reactor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"opsmesh/fsm/budget"
	"opsmesh/fsm/core"
	"opsmesh/fsm/jinja"
	"opsmesh/fsm/secret"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/watch"
)

// maxContext leaves room for an event of the largest size under both its names.
const maxContext = 3 << 20

// firing renders the arguments of one rule for the events that matched it. It remembers its first failure.
type firing struct {
	*rule
	hits   []hit
	node   string
	keys   Keys
	budget *budget.Budget

	scopes [3]map[string]any
	views  [3]*jinja.Scope
	err    error
}

func (f *firing) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *firing) secret() bool {
	return slices.ContainsFunc(f.hits, func(h hit) bool { return h.trigger.secret })
}

// events gives event for a lone condition, events for several, and both where either could be meant.
func (f *firing) events(as form) map[string]any {
	given := map[string]any{}
	if len(f.hits) == 1 && !f.Condition.Joins() {
		given["event"] = f.hits[0].seen(as)
	}
	if len(f.hits) > 1 || len(f.names) > 1 || f.conditions[0].Name() != "" {
		given["events"] = named(f.hits, as)
	}
	return given
}

func (f *firing) scope(as form) map[string]any {
	if f.scopes[as] == nil {
		f.scopes[as] = map[string]any{"vars": f.book.vars}
		maps.Copy(f.scopes[as], f.book.vars)
		maps.Copy(f.scopes[as], f.events(as))
	}
	return f.scopes[as]
}

// view is the scope for templates, which go through a map's keys in the order in which they were written.
func (f *firing) view(as form) *jinja.Scope {
	if f.views[as] == nil {
		f.views[as] = jinja.NewScope(f.scope(as), func(source func([]byte, any)) {
			for name, raw := range f.book.Vars {
				source(raw, f.book.vars[name])
			}
			for _, h := range f.hits {
				source(h.trigger.raw(as), h.data(as))
			}
		})
	}
	return f.views[as]
}

// render gives a template's value, and what it would be for a reader, who sees no secret.
func (f *firing) render(template *jinja.Template) (value, public any) {
	value, err := template.Render(f.budget, f.view(opened))
	if !f.secret() {
		f.fail(err)
		return value, value
	}
	public, publicErr := template.Render(f.budget, f.view(masked))
	if err != nil {
		// The first message could quote a secret.
		f.fail(cmp.Or(publicErr, errors.New("a template failed on a sealed value")))
	} else if publicErr != nil {
		f.fail(f.budget.Err())
		public = secret.Mask
	}
	return value, public
}

// plain renders an argument that readers see.
func (f *firing) plain(template *jinja.Template) any {
	value, public := f.render(template)
	if !reflect.DeepEqual(value, public) {
		f.fail(errors.New("a sealed value may go only into variables or a posted event, because readers see all else"))
		return nil
	}
	return value
}

func text(value any) string {
	if written, ok := value.(string); ok || value == nil {
		return written
	}
	return string(core.JSON(value))
}

// texts takes a lone value for a list of one.
func texts(value any) (list []string) {
	items, isList := value.([]any)
	if !isList && value != nil {
		items = []any{value}
	}
	for _, item := range items {
		list = append(list, text(item))
	}
	return list
}

// fields renders a map, in which whatever derives from a sealed value is sealed again.
func (f *firing) fields(template *jinja.Template) map[string]json.RawMessage {
	value, public := f.render(template)
	members, isMap := value.(map[string]any)
	if !isMap && value != nil {
		f.fail(errors.New("the variables, or the event to post, must be a map"))
	}
	shown, isShown := public.(map[string]any)
	if f.secret() && isShown && !namesWithin(members, shown) {
		f.fail(errors.New("a sealed value may not decide the names of variables or fields, because readers see those"))
	}
	fields := make(map[string]json.RawMessage, len(members))
	for name, member := range members {
		fields[name] = core.JSON(f.reseal(member, shown[name]))
	}
	return fields
}

func namesWithin(members, shown map[string]any) bool {
	for name := range members {
		if _, found := shown[name]; !found {
			return false
		}
	}
	return true
}

func (f *firing) reseal(value, public any) any {
	if !f.secret() || reflect.DeepEqual(value, public) {
		return value
	}
	members, isMap := value.(map[string]any)
	shown, isShown := public.(map[string]any)
	if !isMap || !isShown || len(members) != len(shown) || !namesWithin(members, shown) {
		return f.keys.SealValue(core.JSON(value))
	}
	resealed := make(map[string]any, len(members))
	for name, member := range members {
		resealed[name] = f.reseal(member, shown[name])
	}
	return resealed
}

// context is the variables that ansible-rulebook and the metadata watcher promise to a playbook.
func (f *firing) context(withEvents bool) param.Vars {
	context, eda := param.Vars{}, map[string]any{"ruleset": f.book.Ruleset(), "rule": f.Name}
	if withEvents {
		maps.Copy(eda, f.events(sealed))
		if change := f.metadata(sealed); change != nil {
			context["metadata_change"] = core.JSON(change)
		}
	}
	if context["ansible_eda"] = core.JSON(eda); context.Size() > maxContext {
		f.fail(fmt.Errorf("the events take more than %d MiB", maxContext>>20))
	}
	return context
}

// metadata is the change behind the firing, if it is a change to a node's metadata.
func (f *firing) metadata(as form) map[string]any {
	last := f.hits[len(f.hits)-1]
	if !strings.HasPrefix(last.Event.Tag, watch.MetadataPrefix) {
		return nil
	}
	change, _ := last.trigger.decoded(as).(map[string]any)
	return change
}
