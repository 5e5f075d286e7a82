package jinja

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/nikolalohinski/gonja/v2/exec"
)

// Scope is the names that templates can read.
type Scope struct{ values map[string]any }

// NewScope makes a scope. Rendering never changes the values.
func NewScope(values map[string]any) *Scope { return &Scope{values: values} }

// context copies the values, because a template may call append or pop on them.
func (s *Scope) context() *exec.Context {
	copied, _ := forLibrary(s.values) // it never fails
	return exec.NewContext(copied.(map[string]any))
}

func forLibrary(value any) (any, error) {
	number, ok := value.(json.Number)
	if !ok {
		return mapValues(value, forLibrary)
	}
	if whole, err := number.Int64(); err == nil {
		return int(whole), nil
	}
	if fraction, err := number.Float64(); err == nil && strings.ContainsAny(string(number), ".eE") {
		return fraction, nil
	}
	return string(number), nil // too large to calculate with, but it keeps its digits
}

// mapValues copies a list or a map with each member changed, and returns any other value as it is.
func mapValues(value any, change func(any) (any, error)) (_ any, err error) {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			if items[i], err = change(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		fields := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if fields[key], err = change(value[key]); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return value, nil
}
