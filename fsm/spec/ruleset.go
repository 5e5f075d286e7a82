package spec

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"opsmesh/fsm/core"
	"opsmesh/fsm/jinja"
)

// Defaults are what apply adds to rulebooks and beacons, since ansible-rulebook's files have no place for them.
type Defaults struct {
	Target string `json:"target,omitempty" doc:"The nodes of each rulebook and beacon that names none."`
	Vars   Vars   `json:"vars,omitempty" doc:"Variables for the rulebooks."`
}

// plugins gives each source by the last part of the names under which collections ship it.
var plugins = regexp.MustCompile(`^(?:(?:ansible\.eda\.|eda\.builtin\.)?(webhook|generic|range)|(?:derad6709\.metadata[-_]watcher\.)?gce_imds)$`)

// isRuleset recognises an entry of an ansible-rulebook file, which has no kind.
func isRuleset(node *yaml.Node) bool {
	_, rules := child(node, "rules")
	_, sources := child(node, "sources")
	return rules != nil || sources != nil
}

// ruleset rewrites a ruleset as the Rulebook that the decoder can read: with the templates in its sources and its
// rules' names filled in, and each plugin under one name.
func (d *decoder) ruleset(node *yaml.Node) (*yaml.Node, Vars, error) {
	node, err := d.expand(node, 0)
	if err != nil {
		return nil, nil, err
	}
	var vars Vars
	if _, own := child(node, "vars"); own != nil {
		if err := d.decode(own, reflect.ValueOf(&vars).Elem(), "vars", 1); err != nil {
			return nil, nil, err
		}
	}
	vars = Merge(vars, d.defaults.Vars)
	values := vars.Values()
	for _, source := range items(node, "sources") {
		if err := cmp.Or(d.namePlugin(source), d.fill(source, values)); err != nil {
			return nil, nil, err
		}
	}
	for _, rule := range items(node, "rules") {
		_, name := child(rule, "name")
		if err := d.fill(name, values); err != nil {
			return nil, nil, err
		}
		for _, action := range slices.Concat(items(rule, "action"), items(rule, "actions")) {
			if err := d.refuseUnsupported(action); err != nil {
				return nil, nil, err
			}
		}
	}
	return node, vars, nil
}

// expand copies a tree with its aliases and merges resolved, so that it can be changed in place.
func (d *decoder) expand(node *yaml.Node, depth int) (*yaml.Node, error) {
	node, err := d.enter(node, depth)
	if err != nil {
		return nil, err
	}
	copied := *node
	copied.Content = nil
	add := func(member *yaml.Node) error {
		member, err := d.expand(member, depth+1)
		copied.Content = append(copied.Content, member)
		return err
	}
	if node.Kind == yaml.MappingNode {
		return &copied, d.pairs(node, depth, map[string]bool{}, func(key, value *yaml.Node) error { return cmp.Or(add(key), add(value)) })
	}
	for _, item := range node.Content {
		if err := add(item); err != nil {
			return nil, err
		}
	}
	return &copied, nil
}

func (d *decoder) namePlugin(source *yaml.Node) error {
	if source.Kind != yaml.MappingNode {
		return nil // the decoder says so
	}
	var kept []*yaml.Node
	for pair := range slices.Chunk(source.Content, 2) {
		key, known := pair[0], plugins.FindStringSubmatch(pair[0].Value)
		switch {
		case known != nil:
			key.Value = cmp.Or(known[1], "opsmesh.metadata")
		case key.Value == "filters" && len(pair[1].Content) == 0:
			continue
		case key.Value == "filters":
			return d.at(key, fmt.Errorf("source filters such as %q are not supported", firstWord(pair[1])))
		case d.fieldsOf(reflect.TypeFor[EventSource]())[key.Value] == nil:
			return d.at(key, fmt.Errorf("the source %q is not supported: use opsmesh.bus, opsmesh.metadata, gce_imds, webhook, generic or range", key.Value))
		}
		kept = append(kept, pair...)
	}
	source.Content = kept
	return nil
}

func firstWord(node *yaml.Node) string {
	for len(node.Content) > 0 {
		node = node.Content[0]
	}
	return node.Value
}

// unsupported lists ansible-rulebook's actions and their options that have no counterpart here.
var unsupported = []string{"run_module", "set_fact", "retract_fact", "shutdown", "pg_notify", "var_root", "lock", "labels", "add_event_uuid_label"}

func (d *decoder) refuseUnsupported(action *yaml.Node) error {
	for _, name := range unsupported {
		for _, within := range append([]*yaml.Node{action}, action.Content...) {
			if key, _ := child(within, name); key != nil {
				return d.at(key, fmt.Errorf("%s is not supported", name))
			}
		}
	}
	return nil
}

// fill renders the templates in a tree's values.
func (d *decoder) fill(node *yaml.Node, vars map[string]any) error {
	if node == nil {
		return nil
	}
	for i, member := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			continue
		}
		if err := d.fill(member, vars); err != nil {
			return err
		}
	}
	if node.Kind != yaml.ScalarNode || !jinja.IsTemplate(node.Value) {
		return nil
	}
	var document yaml.Node
	value, err := render(node.Value, vars)
	if err = cmp.Or(err, yaml.Unmarshal([]byte(asYAML(string(core.JSON(value)))), &document)); err != nil {
		return d.at(node, fmt.Errorf("%w (give variables with -e)", err))
	}
	document.Content[0].Line = node.Line
	*node = *document.Content[0]
	return nil
}

func (d Defaults) complete(resource Resource, vars Vars) {
	if b := resource.Beacon; b != nil {
		b.Target = cmp.Or(b.Target, d.Target)
	}
	if r := resource.Rulebook; r != nil {
		if name := Slug(r.Name); name != r.Name {
			r.Title, r.Name = r.Name, name
		}
		r.Vars, r.Target = vars, cmp.Or(r.Target, d.Target)
	}
}

// checkUsed keeps anyone from believing that --target has narrowed a workflow.
func (d Defaults) checkUsed(documents []Document) error {
	takes := func(document Document) bool {
		return document.Resource.Rulebook != nil || document.Resource.Beacon != nil
	}
	if (d.Target != "" || len(d.Vars) > 0) && !slices.ContainsFunc(documents, takes) {
		return errors.New("--target and -e apply only to rulebooks and beacons, and the files hold none")
	}
	return nil
}
