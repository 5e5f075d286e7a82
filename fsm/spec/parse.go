package spec

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"
)

// File is YAML text, with the name by which errors call it.
type File struct {
	Name    string `json:"name"`
	Content string `json:"content"`
}

// Document is a checked resource, with where it was written.
type Document struct {
	Resource Resource `cbor:"Resource"`
	Position string   `cbor:"Position"` // file:line
}

// Parse reads and checks every resource in the files. The error names file, line and cause of each problem.
func Parse(files []File) ([]Document, error) { return ParseWith(files, Defaults{}) }

// ParseWith is Parse with defaults for rulebooks and beacons.
func ParseWith(files []File, defaults Defaults) ([]Document, error) {
	var documents []Document
	var failures []error
	positions := map[string]string{}
	reader := decoder{budget: maxValues, defaults: defaults}
	for _, file := range files {
		reader.file = file.Name
		parsed, err := reader.documents(file.Content)
		failures = append(failures, err)
		for _, document := range parsed {
			ref := document.Resource.Header().Ref()
			if earlier, twice := positions[ref]; twice {
				failures = append(failures, fmt.Errorf("%s: %s is already defined at %s", document.Position, ref, earlier))
			}
			positions[ref] = document.Position
		}
		documents = append(documents, parsed...)
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, errors.New("no resources found: a resource starts with kind and name")
	}
	return documents, defaults.checkUsed(documents)
}

// documents stops at the file's first faulty document.
func (d *decoder) documents(content string) ([]Document, error) {
	var documents []Document
	for stream := yaml.NewDecoder(strings.NewReader(asYAML(content))); ; {
		var root yaml.Node
		err := stream.Decode(&root)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
			return nil, d.syntaxError(syntax, content)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: not valid YAML: %w", d.file, err)
		}
		// A list of resources is what "get -o json" prints.
		nodes := root.Content
		if len(nodes) == 1 && nodes[0].Kind == yaml.SequenceNode {
			nodes = nodes[0].Content
		}
		for _, node := range nodes {
			if isNull(node) {
				continue
			}
			resource, err := d.resource(node)
			if err != nil {
				return nil, err
			}
			documents = append(documents, Document{Resource: resource, Position: fmt.Sprintf("%s:%d", d.file, node.Line)})
		}
	}
}

func (d *decoder) syntaxError(err *yaml.LoadError, content string) error {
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

func (d *decoder) resource(node *yaml.Node) (Resource, error) {
	_, kindNode := child(node, "kind")
	if kindNode == nil && isRuleset(node) {
		kindNode = &yaml.Node{Value: string(KindRulebook)}
	} else if kindNode == nil {
		return Resource{}, d.at(node, fmt.Errorf("kind is missing: a resource is a map with a kind, one of %v", Kinds))
	}
	kind, err := ParseKind(kindNode.Value)
	if err != nil {
		return Resource{}, d.at(kindNode, fmt.Errorf("unknown kind %q: this version knows %v", kindNode.Value, Kinds))
	}
	resource := newResource(kind)
	body := resource.body()
	var vars Vars
	if kind == KindRulebook {
		if node, vars, err = d.ruleset(node); err != nil {
			return Resource{}, err
		}
	}
	if err := d.decode(node, reflect.ValueOf(body).Elem(), "resource", 0); err != nil {
		return Resource{}, err
	}
	body.header().Kind = kind
	d.defaults.complete(resource, vars)
	var found problems
	found.add(CheckName("name", body.header().Name), "name")
	body.check(&found)
	var failures []error
	for _, f := range found {
		failures = append(failures, d.at(locate(node, f.path), f.err))
	}
	return resource, errors.Join(failures...)
}
