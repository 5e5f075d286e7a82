package spec

import (
	"encoding"
	"encoding/json"
	"reflect"

	"opsmesh/fsm/core"
)

// schemaNode is the part of JSON Schema that the resources need.
type schemaNode struct {
	Dialect    string                `json:"$schema,omitempty"`
	Title      string                `json:"title,omitempty"`
	Ref        string                `json:"$ref,omitempty"`
	Type       []string              `json:"type,omitempty"`
	Enum       []Kind                `json:"enum,omitempty"`
	Required   []string              `json:"required,omitempty"`
	Properties map[string]schemaNode `json:"properties,omitempty"`
	Additional json.RawMessage       `json:"additionalProperties,omitempty"`
	Items      *schemaNode           `json:"items,omitempty"`
	AnyOf      []schemaNode          `json:"anyOf,omitempty"`
	AllOf      []schemaNode          `json:"allOf,omitempty"`
	If         *schemaNode           `json:"if,omitempty"`
	Then       *schemaNode           `json:"then,omitempty"`
	Defs       map[string]schemaNode `json:"definitions,omitempty"`
}

// JSONSchema describes the keys and shapes that Parse takes, for editors. Parse checks more than it can say.
func JSONSchema() ([]byte, error) {
	root := schemaNode{
		Dialect: "http://json-schema.org/draft-07/schema#", Title: "An opsmesh resource", Type: []string{"object"},
		Required: []string{"kind", "name"}, Properties: map[string]schemaNode{"kind": {Enum: Kinds}}, Defs: map[string]schemaNode{},
	}
	for field := range reflect.TypeFor[Resource]().Fields() {
		isKind := schemaNode{Required: []string{"kind"}, Properties: map[string]schemaNode{"kind": {Enum: []Kind{Kind(field.Name)}}}}
		root.AllOf = append(root.AllOf, schemaNode{If: &isKind, Then: new(describe(field.Type, root.Defs))})
	}
	return json.MarshalIndent(root, "", " ")
}

var anyScalar = []string{"string", "number", "boolean", "null"}

// describe follows the decoder: a list may be a lone value, and a type that reshapes itself has a short form.
func describe(t reflect.Type, defs map[string]schemaNode) schemaNode {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var node schemaNode
	switch {
	case t == reflect.TypeFor[json.RawMessage]():
		return node
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) || t.Kind() == reflect.String:
		node.Type = anyScalar
	case t.Kind() == reflect.Bool:
		node.Type = []string{"boolean"}
	case t.Kind() == reflect.Slice:
		item := describe(t.Elem(), defs)
		node.AnyOf = []schemaNode{{Type: []string{"array"}, Items: &item}, item}
	case t.Kind() == reflect.Map:
		node.Type, node.Additional = []string{"object", "null"}, core.JSON(describe(t.Elem(), defs))
	case t.Kind() == reflect.Struct:
		node = describeStruct(t, defs)
	default:
		node.Type = []string{"number"}
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[reshaper]()) {
		short := schemaNode{Type: append([]string{"array"}, anyScalar...)}
		if t.Kind() == reflect.Slice {
			short.Type = []string{"object"}
		}
		return schemaNode{AnyOf: []schemaNode{node, short}}
	}
	return node
}

func describeStruct(t reflect.Type, defs map[string]schemaNode) schemaNode {
	name := t.Name()
	_, described := defs[name]
	if described && name != "" {
		return schemaNode{Ref: "#/definitions/" + name}
	}
	node := schemaNode{Type: []string{"object", "null"}, Properties: map[string]schemaNode{}, Additional: json.RawMessage("false")}
	if name != "" {
		defs[name] = node
	}
	for key, index := range fieldsByKey(t) {
		node.Properties[key] = describe(t.FieldByIndex(index).Type, defs)
	}
	if name == "" {
		return node
	}
	return schemaNode{Ref: "#/definitions/" + name}
}
