package runner

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"opsmesh/fsm/core"
	"opsmesh/fsm/jinja"
	"opsmesh/fsm/spec/param"
)

// addVars passes the variables in two files: Ansible evaluates those that an admin wrote, and never the others.
func (l *launch) addVars(vars param.Vars, templated []string, files *taskFiles) error {
	written, given := map[string]any{}, map[string]any{}
	for name, raw := range vars {
		value, err := jinja.Decode(raw)
		if err != nil {
			return err
		}
		if slices.Contains(templated, name) {
			written[name] = value
		} else {
			given[name] = value
		}
	}
	writtenText, writtenErr := yaml.Marshal(yamlNode(written, ""))
	givenText, givenErr := yaml.Marshal(yamlNode(given, "!unsafe"))
	l.argv = append(l.argv, "--extra-vars=@"+files.write("written-vars.yml", writtenText), "--extra-vars=@"+files.write("given-vars.yml", givenText))
	return errors.Join(writtenErr, givenErr)
}

// yamlNode puts the tag on every list and map, which suits every Ansible. Before 2.19, an untagged one inside a
// tagged one comes out empty. Since then, a tagged text such as "1.10" comes out as a number.
func yamlNode(value any, tag string) *yaml.Node {
	switch value := value.(type) {
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value}
	case []any:
		node := &yaml.Node{Kind: yaml.SequenceNode, Tag: tag}
		for _, item := range value {
			node.Content = append(node.Content, yamlNode(item, tag))
		}
		return node
	case map[string]any:
		node := &yaml.Node{Kind: yaml.MappingNode, Tag: tag}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, yamlNode(key, tag), yamlNode(value[key], tag))
		}
		return node
	case json.Number:
		if strings.ContainsAny(string(value), "eE") { // Ansible would read 1e3 as text
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!float", Style: yaml.TaggedStyle, Value: string(value)}
		}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(core.JSON(value))}
}
