package yamldoc

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

// File is YAML text, with the name by which errors call it.
type File struct {
	Name    string `json:"name"`
	Content string `json:"content"`
}

func (d *Decoder) syntaxError(err *yaml.LoadError, content string) error {
	message := err.Message
	if strings.Contains(message, "cannot start any token") {
		message += ", such as a tab in the indentation, or an @ or ` outside quotes"
	}
	if start := err.ContextMark.Line; start > 0 && start != err.Mark.Line {
		message += fmt.Sprintf(" (%s that starts on line %d)", err.ContextMsg, start)
	}
	if before, _, found := strings.Cut(content, "\u00a0"); found {
		message += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", 1+strings.Count(before, "\n"))
	}
	return fmt.Errorf("%s:%d: not valid YAML: %s", d.file, max(1, err.Mark.Line), message)
}

// Documents visits each document of a file, and each item of one that is a list. It stops at the first error.
func (d *Decoder) Documents(file File, visit func(*yaml.Node) error) error {
	d.file = file.Name
	for stream := yaml.NewDecoder(strings.NewReader(AsYAML(file.Content))); ; {
		var root yaml.Node
		err := stream.Decode(&root)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
			return d.syntaxError(syntax, file.Content)
		}
		if err != nil {
			return fmt.Errorf("%s: not valid YAML: %w", d.file, err)
		}
		// A list of resources is what "get -o json" prints.
		nodes := root.Content
		if len(nodes) == 1 && nodes[0].Kind == yaml.SequenceNode {
			nodes = nodes[0].Content
		}
		for _, node := range nodes {
			if IsNull(node) {
				continue
			}
			if err := visit(node); err != nil {
				return err
			}
		}
	}
}

// Unmarshal fills what out points to from a file that holds one value. Errors call the value by key.
func Unmarshal(file File, out any, key string) error {
	d := Decoder{file: file.Name, values: maxValues}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(AsYAML(file.Content)), &root); err != nil {
		return fmt.Errorf("%s: not valid YAML or JSON: %w", file.Name, err)
	}
	if len(root.Content) == 0 {
		return nil
	}
	return d.Decode(root.Content[0], out, key)
}
