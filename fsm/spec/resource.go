// Package spec holds the resources that users write, and the pure parsers and checks for them.
package spec

import (
	"encoding/json"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"

	"opsmesh/fsm/core"
)

// Resource holds exactly one of the kinds, each under its own name. Once applied it is never changed in place.
type Resource struct {
	Workflow     *Workflow     `cbor:"Workflow,omitempty"`
	JobTemplate  *JobTemplate  `cbor:"JobTemplate,omitempty"`
	Rollout      *Rollout      `cbor:"Rollout,omitempty"`
	Project      *Project      `cbor:"Project,omitempty"`
	Inventory    *Inventory    `cbor:"Inventory,omitempty"`
	Schedule     *Schedule     `cbor:"Schedule,omitempty"`
	Subscription *Subscription `cbor:"Subscription,omitempty"`
	Validation   *Validation   `cbor:"Validation,omitempty"`
	Beacon       *Beacon       `cbor:"Beacon,omitempty"`
	Rulebook     *Rulebook     `cbor:"Rulebook,omitempty"`
}

// Kind is the type of a resource.
type Kind string

// The kinds.
const (
	KindWorkflow     Kind = "Workflow"
	KindJobTemplate  Kind = "JobTemplate"
	KindRollout      Kind = "Rollout"
	KindProject      Kind = "Project"
	KindInventory    Kind = "Inventory"
	KindSchedule     Kind = "Schedule"
	KindSubscription Kind = "Subscription"
	KindValidation   Kind = "Validation"
	KindBeacon       Kind = "Beacon"
	KindRulebook     Kind = "Rulebook"
)

// Kinds lists every kind.
var Kinds = func() (kinds []Kind) {
	for field := range reflect.TypeFor[Resource]().Fields() {
		kinds = append(kinds, Kind(field.Name))
	}
	return kinds
}()

// ParseKind reads a kind in any case, singular or plural.
func ParseKind(word string) (Kind, error) {
	plain := strings.TrimSuffix(strings.NewReplacer("-", "", "_", "", "ies", "y").Replace(strings.ToLower(word)), "s")
	for _, kind := range Kinds {
		if strings.EqualFold(plain, string(kind)) {
			return kind, nil
		}
	}
	return "", Unknown("kind", Kind(word), Kinds)
}

// Header is what every resource starts with.
type Header struct {
	Kind        Kind   `json:"kind"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// Ref is a resource's identity, such as Workflow/patch.
func (h Header) Ref() string { return string(h.Kind) + "/" + h.Name }

func (h *Header) header() *Header { return h }

func (*Header) checkReferences(Finder) error { return nil }

type body interface {
	header() *Header
	// check looks at the resource alone, and checkReferences at what it needs of others.
	check(*problems)
	checkReferences(Finder) error
}

// Finder looks a resource up.
type Finder func(kind Kind, name string) (Resource, error)

func newResource(kind Kind) (r Resource) {
	field := reflect.ValueOf(&r).Elem().FieldByName(string(kind))
	field.Set(reflect.New(field.Type().Elem()))
	return r
}

func (r Resource) body() body {
	fields := reflect.ValueOf(r)
	for i := range fields.NumField() {
		if !fields.Field(i).IsNil() {
			return fields.Field(i).Interface().(body)
		}
	}
	return nil
}

// Header returns the resource's kind and name.
func (r Resource) Header() Header { return *r.body().header() }

// CheckReferences refuses a resource that needs another which is missing or does not fit.
func (r Resource) CheckReferences(find Finder) error { return r.body().checkReferences(find) }

// MarshalJSON gives the resource as it would be written, so that it can be applied again.
func (r Resource) MarshalJSON() ([]byte, error) { return core.JSON(r.body()), nil }

// YAML rewrites a JSON document, keeping the order of keys and the spelling of numbers.
func YAML(document json.RawMessage) (string, error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(asYAML(string(document))), &root); err != nil {
		return "", err
	}
	var unflow func(*yaml.Node)
	unflow = func(node *yaml.Node) {
		node.Style = 0
		for _, child := range node.Content {
			unflow(child)
		}
	}
	unflow(&root)
	text, err := yaml.Dump(&root, yaml.WithV4Defaults(), yaml.WithLineWidth(-1))
	return string(text), err
}
