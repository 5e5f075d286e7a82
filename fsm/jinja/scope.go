package jinja

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// eventNames are the names whose values come from outside, so that text made from them stays text.
var eventNames = []string{"event", "events", "fact", "facts"}

// Scope is the names that templates can read. It is not safe for concurrent use.
type Scope struct {
	values  map[string]any
	sources Sources
	order   map[unsafe.Pointer][]string // of each map's keys, by its identity
}

// Sources tells from which JSON the values of a scope were decoded. Go's maps have no order and Python's do, so the
// first template that goes through a map has the order read from there. Other keys come after those, sorted.
type Sources func(source func(raw []byte, value any))

// NewScope makes a scope, whose sources may be nil. Rendering never changes the values.
func NewScope(values map[string]any, sources Sources) *Scope {
	return &Scope{values: values, sources: sources}
}

// follow serves the commonest template, a lone path, quickly and with numbers exactly as they were written.
func (s *Scope) follow(path []string) (value any, found bool) {
	value = s.values
	for _, key := range path {
		fields, _ := value.(map[string]any)
		value, found = fields[key]
		if !found {
			break
		}
	}
	_, isText := value.(string)
	return value, found && (!isText || slices.Contains(eventNames, path[0]))
}

func identity(fields map[string]any) unsafe.Pointer { return reflect.ValueOf(fields).UnsafePointer() }

func (r *run) keysInOrder(fields map[string]any) []string {
	r.spend(8 * len(fields))
	s := r.scope
	if s.order == nil && s.sources != nil && len(fields) > 1 {
		order := map[unsafe.Pointer][]string{}
		s.sources(func(raw []byte, value any) {
			r.spend(len(raw) / 4)
			noteOrder(newDecoder(raw), value, order)
		})
		s.order = order
	}
	keys, left := make([]string, 0, len(fields)), maps.Clone(fields)
	r.spend(len(s.order[identity(fields)]))
	for _, key := range s.order[identity(fields)] {
		if _, found := left[key]; found {
			keys = append(keys, key)
			delete(left, key)
		}
	}
	return append(keys, slices.Sorted(maps.Keys(left))...)
}

func newDecoder(raw []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true))
}

// noteOrder reads one JSON value beside what it was decoded to. That it was decoded shows that it is valid.
func noteOrder(decoder *jsontext.Decoder, value any, order map[unsafe.Pointer][]string) {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	switch kind := decoder.PeekKind(); {
	case kind == '{' && len(fields) > 0:
		var keys []string
		for _, _ = decoder.ReadToken(); decoder.PeekKind() == '"'; {
			key, _ := decoder.ReadToken()
			keys = append(keys, key.String())
			noteOrder(decoder, fields[keys[len(keys)-1]], order)
		}
		_, _ = decoder.ReadToken()
		order[identity(fields)] = keys
	case kind == '[' && len(items) > 0:
		_, _ = decoder.ReadToken()
		for i := 0; decoder.PeekKind() != ']' && decoder.PeekKind() != 0; i++ {
			noteOrder(decoder, items[min(i, len(items)-1)], order)
		}
		_, _ = decoder.ReadToken()
	default:
		_ = decoder.SkipValue()
	}
}
