package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"
)

// locate follows a path of keys as far as the document has it.
func locate(node *yaml.Node, path []string) *yaml.Node {
	place := node
	for _, name := range path {
		key, value := child(node, name)
		if value == nil {
			break
		}
		place, node = cmp.Or(key, value), value
	}
	return place
}

func child(node *yaml.Node, name string) (key, value *yaml.Node) {
	if i, err := strconv.Atoi(name); node.Kind == yaml.SequenceNode && err == nil && i < len(node.Content) {
		return nil, node.Content[i]
	}
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == name {
			return node.Content[i], node.Content[i+1]
		}
	}
	return nil, nil
}

// items lists what stands under a key, where a lone value is a list of one.
func items(node *yaml.Node, key string) []*yaml.Node {
	switch _, value := child(node, key); {
	case value == nil:
		return nil
	case value.Kind == yaml.SequenceNode:
		return value.Content
	default:
		return []*yaml.Node{value}
	}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// shorthandFor reads anything but a map as the value of one key.
func shorthandFor(key string, node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.MappingNode {
		return node
	}
	return &yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: key, Line: node.Line}, node}}
}

// without copies a map, less some of its keys.
func without(node *yaml.Node, keys ...string) *yaml.Node {
	if node.Kind != yaml.MappingNode {
		return node
	}
	copied := *node
	copied.Content = nil
	for pair := range slices.Chunk(node.Content, 2) {
		if !slices.Contains(keys, pair[0].Value) {
			copied.Content = append(copied.Content, pair...)
		}
	}
	return &copied
}

// unlikeYAML finds what JSON may hold and YAML reads otherwise: an escaped surrogate pair, as Python writes an emoji,
// and raw control characters. It matches an escaped backslash only to step over it.
var unlikeYAML = regexp.MustCompile(`\\\\|(?i:\\ud[89ab]..\\ud[c-f]..)|[\x{7f}-\x{9f}\x{2028}\x{2029}\x{fffe}\x{ffff}]`)

// asYAML respells JSON, line for line, so that the YAML parser reads the same values. Other text stays as it is.
func asYAML(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return unlikeYAML.ReplaceAllStringFunc(text, func(written string) string {
		var character string
		_ = json.Unmarshal([]byte(`"`+written+`"`), &character) // a part of valid JSON
		return fmt.Sprintf(`\U%08x`, []rune(character)[0])
	})
}
