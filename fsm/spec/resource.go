// Package spec holds the resources that users write, and the pure parsers and checks for them.
package spec

import (
	"strings"

	"opsmesh/fsm/core"
)

// Kind is the type of a resource.
type Kind string

// The kinds.
const (
	KindWorkflow    Kind = "Workflow"
	KindJobTemplate Kind = "JobTemplate"
	KindValidation  Kind = "Validation"
)

// Kinds lists every kind.
var Kinds = []Kind{KindWorkflow, KindJobTemplate, KindValidation}

// ParseKind reads a kind in any case, singular or plural.
func ParseKind(word string) (Kind, error) {
	plain := strings.TrimSuffix(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(word)), "s")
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

type body interface {
	header() *Header
	check(*problems)
}

// Resource holds exactly one of the kinds. Once applied it is never changed in place.
type Resource struct {
	Workflow    *Workflow    `cbor:",omitempty"`
	JobTemplate *JobTemplate `cbor:",omitempty"`
	Validation  *Validation  `cbor:",omitempty"`
}

func newResource(kind Kind) Resource {
	switch kind {
	case KindWorkflow:
		return Resource{Workflow: &Workflow{}}
	case KindJobTemplate:
		return Resource{JobTemplate: &JobTemplate{}}
	default:
		return Resource{Validation: &Validation{}}
	}
}

func (r Resource) body() body {
	switch {
	case r.Workflow != nil:
		return r.Workflow
	case r.JobTemplate != nil:
		return r.JobTemplate
	default:
		return r.Validation
	}
}

// Header returns the resource's kind and name.
func (r Resource) Header() Header { return *r.body().header() }

// MarshalJSON gives the resource as it would be written, so that it can be applied again.
func (r Resource) MarshalJSON() ([]byte, error) { return core.JSON(r.body()), nil }

// problems collects what is wrong with a resource, each with the path of keys that leads to it.
type problems []problem

type problem struct {
	path []string
	err  error
}

const maxProblems = 20

func (p *problems) add(err error, path ...string) {
	if err != nil && !p.full() {
		*p = append(*p, problem{path: path, err: err})
	}
}

func (p *problems) full() bool { return len(*p) >= maxProblems }
