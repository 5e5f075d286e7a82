package runner

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"go.yaml.in/yaml/v4"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
)

// extraVars marks every text as !unsafe, which Ansible never evaluates, except in the variables that an admin wrote.
func extraVars(vars spec.Vars, templated []string) ([]byte, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(vars[name]))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		tag := "!unsafe"
		if slices.Contains(templated, name) {
			tag = "!!str"
		}
		root.Content = append(root.Content, yamlNode(name, "!!str"), yamlNode(value, tag))
	}
	return yaml.Marshal(root)
}

func yamlNode(value any, textTag string) *yaml.Node {
	switch value := value.(type) {
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: textTag, Style: yaml.DoubleQuotedStyle, Value: value}
	case []any:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			node.Content = append(node.Content, yamlNode(item, textTag))
		}
		return node
	case map[string]any:
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, yamlNode(key, textTag), yamlNode(value[key], textTag))
		}
		return node
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(core.JSON(value))}
}
