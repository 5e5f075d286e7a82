package rulebook

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"opsmesh/fsm/core"
	"opsmesh/fsm/jinja"
	"opsmesh/fsm/spec/check"
	"opsmesh/fsm/spec/param"
	"opsmesh/fsm/spec/yamldoc"
)

// Defaults are what apply adds to rulebooks and beacons, since ansible-rulebook's files have no place for them.
type Defaults struct {
	Target string     `json:"target,omitempty" doc:"The nodes of each rulebook and beacon that names none."`
	Vars   param.Vars `json:"vars,omitempty" doc:"Variables for the rulebooks."`
}

// plugins gives each source by the last part of the names under which collections ship it.
var plugins = regexp.MustCompile(`^(?:(?:ansible\.eda\.|eda\.builtin\.)?(webhook|generic|range)|(?:derad6709\.metadata[-_]watcher\.)?gce_imds)$`)

// IsRuleset recognises an entry of an ansible-rulebook file, which has no kind.
func IsRuleset(node *yaml.Node) bool {
	_, rules := yamldoc.Child(node, "rules")
	_, sources := yamldoc.Child(node, "sources")
	return rules != nil || sources != nil
}

// Decode fills the rulebook from a ruleset, and returns the tree in which its problems can be located.
func (r *Rulebook) Decode(d *yamldoc.Decoder, node *yaml.Node, defaults Defaults) (*yaml.Node, error) {
	node, vars, err := reader{d}.ruleset(node, defaults)
	if err != nil {
		return nil, err
	}
	if err := d.Decode(node, r, "resource"); err != nil {
		return nil, err
	}
	if name := check.Slug(r.Name); name != r.Name {
		r.Title, r.Name = r.Name, name
	}
	r.Vars, r.Target = vars, cmp.Or(r.Target, defaults.Target)
	return node, nil
}

type reader struct{ *yamldoc.Decoder }

// ruleset rewrites a ruleset as the Rulebook that the decoder can read: with the templates in its sources and its
// rules' names filled in, and each plugin under one name.
func (d reader) ruleset(node *yaml.Node, defaults Defaults) (*yaml.Node, param.Vars, error) {
	node, err := d.Expand(node)
	if err != nil {
		return nil, nil, err
	}
	var vars param.Vars
	if _, own := yamldoc.Child(node, "vars"); own != nil {
		if err := d.Decode(own, &vars, "vars"); err != nil {
			return nil, nil, err
		}
	}
	vars = param.Merge(vars, defaults.Vars)
	loader := NewLoader(d.Work, vars)
	for _, source := range yamldoc.Items(node, "sources") {
		if err := cmp.Or(d.namePlugin(source), d.fill(source, loader)); err != nil {
			return nil, nil, err
		}
	}
	for _, rule := range yamldoc.Items(node, "rules") {
		_, name := yamldoc.Child(rule, "name")
		if err := d.fill(name, loader); err != nil {
			return nil, nil, err
		}
		for _, action := range slices.Concat(yamldoc.Items(rule, "action"), yamldoc.Items(rule, "actions")) {
			if err := d.refuseUnsupported(action); err != nil {
				return nil, nil, err
			}
		}
	}
	return node, vars, nil
}

func (d reader) namePlugin(source *yaml.Node) error {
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
			return d.At(key, fmt.Errorf("source filters such as %q are not supported", firstWord(pair[1])))
		case yamldoc.FieldsByKey(reflect.TypeFor[EventSource]())[key.Value] == nil:
			return d.At(key, fmt.Errorf("the source %q is not supported: use opsmesh.bus, opsmesh.metadata, gce_imds, webhook, generic or range", key.Value))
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

func (d reader) refuseUnsupported(action *yaml.Node) error {
	for _, name := range unsupported {
		for _, within := range append([]*yaml.Node{action}, action.Content...) {
			if key, _ := yamldoc.Child(within, name); key != nil {
				return d.At(key, fmt.Errorf("%s is not supported", name))
			}
		}
	}
	return nil
}

// treeBytes is the most memory that one byte of JSON takes as a YAML tree.
const treeBytes = 100

// fill renders the templates in a tree's values.
func (d reader) fill(node *yaml.Node, loader *Loader) error {
	if node == nil {
		return nil
	}
	for i, member := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			continue
		}
		if err := d.fill(member, loader); err != nil {
			return err
		}
	}
	if node.Kind != yaml.ScalarNode || !jinja.IsTemplate(node.Value) {
		return nil
	}
	value, err := loader.render(node.Value)
	if err != nil {
		return d.At(node, fmt.Errorf("%w (give variables with -e)", err))
	}
	written := string(core.JSON(value))
	if err := loader.afford(treeBytes * len(written)); err != nil {
		return d.At(node, fmt.Errorf("template %.200q: %w", node.Value, err))
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(yamldoc.AsYAML(written)), &document); err != nil {
		return d.At(node, err)
	}
	document.Content[0].Line = node.Line
	*node = *document.Content[0]
	return nil
}
