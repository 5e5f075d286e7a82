package jinja

import (
	"math/big"
	"strings"
)

// While a template runs, its values are Python's: nil, bool, *big.Int, float64, string, and the types below.

// markup is text that is safe in HTML, as escape and tojson give. Text that is added to it is escaped.
type markup string

// sealed is a secret that the template may pass on whole, and not look into.
type sealed string

// undefined stands for what is not there. Nearly every use of it fails.
type undefined struct {
	name any // or key
	hint string
	// lenient marks what an if without an else gives, which is false and prints as nothing.
	lenient bool
}

// method is a method that has been named, and not called.
type method string

// namespace holds names that outlive a loop.
type namespace struct{ *dict }

// sequence is a list, or one of Python's types that are much like it.
type sequence struct {
	kind  string // Python's name for it
	items []any
	label string // how a range prints
}

const (
	kindList   = "list"
	kindTuple  = "tuple"
	kindGroup  = "_GroupTuple"
	kindRange  = "range"
	kindKeys   = "dict_keys"
	kindValues = "dict_values"
	kindItems  = "dict_items"
)

// itemSize is what a place in a list is taken to cost, with room to grow.
const itemSize = 32

func (r *run) sequence(kind string, items ...any) *sequence {
	r.allocate(64 + itemSize*len(items))
	return &sequence{kind: kind, items: items}
}

func (r *run) list(items ...any) *sequence  { return r.sequence(kindList, items...) }
func (r *run) tuple(items ...any) *sequence { return r.sequence(kindTuple, items...) }

func (s *sequence) add(r *run, items ...any) {
	r.allocate(itemSize * len(items))
	s.items = append(s.items, items...)
}

func (s *sequence) isView() bool { return strings.HasPrefix(s.kind, "dict_") }

// family is the same for the kinds that can be compared and added.
func (s *sequence) family() string {
	if s.kind == kindGroup {
		return kindTuple
	}
	return s.kind
}

// cursor gives the next item, if there is one.
type cursor func() (any, bool)

// generator gives its items once, and only when they are asked for.
type generator struct{ next cursor }

func integer(n int) *big.Int { return big.NewInt(int64(n)) }

func asText(value any) (string, bool) {
	if safe, ok := value.(markup); ok {
		return string(safe), true
	}
	text, ok := value.(string)
	return text, ok
}

// like gives text the type of the value that it was made from.
func like(value any, text string) any {
	if is[markup](value) {
		return markup(text)
	}
	return text
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func (r *run) text(value any) string {
	text, ok := asText(value)
	if !ok {
		panic(wrong("text", value))
	}
	r.scan(text)
	return text
}

func (r *run) mapping(value any) *dict {
	d, ok := value.(*dict)
	if !ok {
		panic(wrong("a map", value))
	}
	return d
}

func typeName(value any) string {
	switch value := value.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case *big.Int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case markup:
		return "Markup"
	case *sequence:
		return value.kind
	case *dict:
		return "dict"
	case *generator:
		return "generator"
	case namespace:
		return "Namespace"
	case *loop:
		return "LoopContext"
	case method:
		return "builtin_function_or_method"
	}
	usable(value)
	return "object"
}

// usable fails on the values that no operation takes, and says why.
func usable(values ...any) {
	for _, value := range values {
		switch value := value.(type) {
		case undefined:
			panic(value.failure())
		case sealed:
			panic(failf("a sealed value can only be passed on whole"))
		}
	}
}

func (u undefined) failure() failure {
	if u.hint != "" {
		return failf("%s", u.hint)
	}
	if name, isText := asText(u.name); isText {
		return failf("%.100q is undefined", name)
	}
	if index, isWhole := u.name.(*big.Int); isWhole {
		return failf("item %.100s is undefined", index.String())
	}
	return failf("the item is undefined")
}

func wrong(wanted string, value any) failure {
	if is[*generator](value) {
		return failf("expected %s, not a generator: add | list", wanted)
	}
	return failf("expected %s, not %s", wanted, typeName(value))
}

func (r *run) truth(value any) bool {
	switch value := value.(type) {
	case nil:
		return false
	case bool:
		return value
	case *big.Int:
		return value.Sign() != 0
	case float64:
		return value != 0
	case string:
		return value != ""
	case markup:
		return value != ""
	case *sequence:
		return len(value.items) > 0
	case *dict:
		return value.size() > 0
	case undefined:
		if value.lenient {
			return false
		}
	}
	usable(value)
	return true
}
