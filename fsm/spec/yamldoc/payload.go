package yamldoc

import (
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
)

// payload appends a user's value as JSON.
func (d *Decoder) payload(out []byte, node *yaml.Node, depth int) ([]byte, error) {
	node, err := d.Enter(node, depth)
	if err != nil {
		return nil, err
	}
	if node.Kind == yaml.ScalarNode {
		return appendScalar(out, node)
	}
	start := len(out) + 1
	separate := func() {
		if len(out) > start {
			out = append(out, ',')
		}
	}
	if node.Kind == yaml.SequenceNode {
		out = append(out, '[')
		for _, item := range node.Content {
			separate()
			if out, err = d.payload(out, item, depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	}
	out = append(out, '{')
	err = d.Pairs(node, depth, map[string]bool{}, func(key, value *yaml.Node) (err error) {
		separate()
		if out, err = jsontext.AppendQuote(out, key.Value); err == nil {
			out, err = d.payload(append(out, ':'), value, depth+1)
		}
		return err
	})
	return append(out, '}'), err
}

// appendScalar keeps a value as it was written: 1.10 stays 1.10, and 0644 or a date becomes text.
func appendScalar(out []byte, node *yaml.Node) ([]byte, error) {
	literal := node.Value
	switch node.ShortTag() {
	case "!!null":
		literal = "null"
	case "!!bool":
		literal = strings.ToLower(literal)
	case "!!int", "!!float":
	default:
		return jsontext.AppendQuote(out, literal)
	}
	if json.Valid([]byte(literal)) {
		return append(out, literal...), nil
	}
	return jsontext.AppendQuote(out, node.Value)
}
