// Package catalog holds the resources that admins have applied.
package catalog

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"opsmesh/fsm/core"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/meta"
)

// Watcher lets another machine follow the resources.
type Watcher struct {
	// MayDelete, if set, can refuse a deletion.
	MayDelete func(spec.Resource) error
	// Changed is told of each change. old is empty for a new resource, and current for a deleted one.
	Changed func(old, current spec.Resource)
}

// Machine holds the resources.
type Machine struct {
	ledger    *core.Ledger
	resources *core.Table[spec.Resource]
	watchers  []Watcher
}

// New adds the machine to a ledger.
func New(ledger *core.Ledger) *Machine {
	return &Machine{ledger: ledger, resources: core.NewTable[spec.Resource](ledger, "resources")}
}

// Watch registers a watcher.
func (m *Machine) Watch(watcher Watcher) { m.watchers = append(m.watchers, watcher) }

// Action is what applying a resource does.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	Deleted   Action = "deleted"
)

// Change is what happened, or would happen, to one resource.
type Change struct {
	Kind   meta.Kind `json:"kind"`
	Name   string    `json:"name"`
	Action Action    `json:"action"`
	Diff   string    `json:"diff,omitempty" doc:"In a dry run: a unified diff of the resource as YAML."`
}

// Plan checks the documents against what is already applied, and says what applying them would do.
func (m *Machine) Plan(documents []spec.Document) ([]Change, error) {
	after := m.view()
	changes := make([]Change, len(documents))
	for i, document := range documents {
		header := document.Resource.Header()
		changes[i] = Change{Kind: header.Kind, Name: header.Name, Action: Updated}
		if old, exists := after[header.Ref()]; !exists {
			changes[i].Action = Created
		} else if bytes.Equal(core.Encode(old.Resource), core.Encode(document.Resource)) {
			changes[i].Action = Unchanged
		}
		after[header.Ref()] = document
	}
	return changes, after.check()
}

// Apply stores all the documents, or none.
func (m *Machine) Apply(documents []spec.Document) ([]Change, error) {
	changes, err := m.Plan(documents)
	if err != nil {
		return nil, err
	}
	olds := make([]spec.Resource, len(documents))
	for i, document := range documents {
		if ref := document.Resource.Header().Ref(); changes[i].Action != Unchanged {
			olds[i], _ = m.Get(changes[i].Kind, changes[i].Name)
			m.resources.Put(ref, &document.Resource)
			m.ledger.Audit("resource/"+string(changes[i].Action), ref)
		}
	}
	for i, document := range documents {
		if changes[i].Action != Unchanged {
			m.notify(olds[i], document.Resource)
		}
	}
	return changes, nil
}

// Delete removes a resource that nothing else needs.
func (m *Machine) Delete(header meta.Header) (Change, error) {
	old, err := m.Get(header.Kind, header.Name)
	if err != nil {
		return Change{}, err
	}
	after := m.view()
	delete(after, header.Ref())
	if err := after.check(); err != nil {
		return Change{}, core.Refuse(core.Conflict, "%s is in use; without it: %v", header.Ref(), err)
	}
	for _, watcher := range m.watchers {
		if watcher.MayDelete == nil {
			continue
		}
		if err := watcher.MayDelete(old); err != nil {
			return Change{}, err
		}
	}
	m.resources.Delete(header.Ref())
	m.ledger.Audit("resource/deleted", header.Ref())
	m.notify(old, spec.Resource{})
	return Change{Kind: header.Kind, Name: header.Name, Action: Deleted}, nil
}

func (m *Machine) notify(old, current spec.Resource) {
	for _, watcher := range m.watchers {
		watcher.Changed(old, current)
	}
}

// Get returns a resource.
func (m *Machine) Get(kind meta.Kind, name string) (spec.Resource, error) {
	if resource := m.resources.Get(meta.Header{Kind: kind, Name: name}.Ref()); resource != nil {
		return *resource, nil
	}
	return spec.Resource{}, core.Refuse(core.NotFound, "no %s is named %q", kind, name)
}

// List returns the resources of a kind, by name.
func (m *Machine) List(kind meta.Kind) []spec.Resource {
	resources := []spec.Resource{}
	for _, resource := range m.resources.Sorted() {
		if resource.Header().Kind == kind {
			resources = append(resources, *resource)
		}
	}
	return resources
}

// view is a catalog as it would be, by reference.
type view map[string]spec.Document

func (m *Machine) view() view {
	v := make(view, m.resources.Len())
	for ref, resource := range m.resources.Unordered() {
		v[ref] = spec.Document{Resource: *resource}
	}
	return v
}

func (v view) find(kind meta.Kind, name string) (spec.Resource, error) {
	if document, exists := v[meta.Header{Kind: kind, Name: name}.Ref()]; exists {
		return document.Resource, nil
	}
	return spec.Resource{}, fmt.Errorf("no %s is named %q", kind, name)
}

// check finds the first reference that does not hold.
func (v view) check() error {
	for _, ref := range slices.Sorted(maps.Keys(v)) {
		document := v[ref]
		if err := document.Resource.CheckReferences(v.find); err != nil {
			if document.Position != "" {
				ref = document.Position + ": " + ref
			}
			return fmt.Errorf("%s: %w", ref, err)
		}
	}
	return nil
}
