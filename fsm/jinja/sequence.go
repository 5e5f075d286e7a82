package jinja

import (
	"iter"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"
)

func isIterable(value any) bool {
	switch value.(type) {
	case string, markup, *sequence, *dict, *generator:
		return true
	}
	if isLenient(value) {
		return true
	}
	usable(value)
	return false
}

func (r *run) cursor(value any) cursor {
	r.allocate(64)
	switch value := value.(type) {
	case string, markup:
		rest, _ := asText(value)
		return func() (any, bool) {
			r.spend(2)
			_, width := utf8.DecodeRuneInString(rest)
			char := rest[:width]
			rest = rest[width:]
			return char, width > 0
		}
	case *sequence:
		var i int
		return func() (any, bool) {
			r.spend(1)
			if i >= len(value.items) {
				return nil, false
			}
			i++
			return value.items[i-1], true
		}
	case *dict:
		next, size := r.cursor(&sequence{items: value.ordered(r)}), value.size()
		return func() (any, bool) {
			if value.size() != size {
				panic(failf("a map changed its size during a loop over it"))
			}
			return next()
		}
	case *generator:
		return func() (any, bool) {
			r.descend()
			defer r.ascend()
			return value.next()
		}
	}
	if isLenient(value) {
		return r.cursor("")
	}
	panic(wrong("a list", value))
}

func (r *run) each(value any) iter.Seq[any] {
	next := r.cursor(value)
	return func(yield func(any) bool) {
		for item, more := next(); more && yield(item); {
			item, more = next()
		}
	}
}

// items gives a new slice of all that a value yields.
func (r *run) items(value any) []any {
	all := r.list()
	for item := range r.each(value) {
		all.add(r, item)
	}
	return all.items
}

func (r *run) unpack(value any, count int) []any {
	items := r.items(value)
	if len(items) != count {
		panic(failf("expected %d values to unpack, not %d", count, len(items)))
	}
	return items
}

// generate makes a generator that starts its work when the first item is asked for.
func (r *run) generate(start func() cursor) *generator {
	r.allocate(256)
	var next cursor
	return &generator{func() (any, bool) {
		if next == nil {
			next = start()
		}
		return next()
	}}
}

func (r *run) length(value any) int {
	switch value := value.(type) {
	case string, markup:
		return utf8.RuneCountInString(r.text(value))
	case *sequence:
		return len(value.items)
	case *dict:
		return value.size()
	case *loop:
		return value.length(r)
	}
	if isLenient(value) {
		return 0
	}
	panic(wrong("something with a length", value))
}

func (r *run) runes(text string) []rune {
	r.allocate(4 * len(text))
	r.scan(text)
	return []rune(text)
}

// item is value[key], which in Jinja falls back on an attribute.
func (r *run) item(value, key any) any {
	usable(value)
	if found, ok := r.element(value, key); ok {
		return found
	}
	if name, isText := asText(key); isText {
		if found, ok := r.ownAttribute(value, name); ok {
			return found
		}
	}
	return undefined{name: key}
}

// attribute is value.name, which in Jinja falls back on an item.
func (r *run) attribute(value any, name string) any {
	if found, ok := r.ownAttribute(value, name); ok {
		return found
	}
	return r.item(value, name)
}

func (r *run) element(value, key any) (any, bool) {
	if d, ok := value.(*dict); ok {
		if _, hashable := r.tryHash(key); !hashable {
			return nil, false
		}
		return d.get(r, key)
	}
	if !is[*big.Int](promoted(key)) {
		return nil, false
	}
	index := whole(key)
	if text, isText := asText(value); isText {
		char, found := at(r.runes(text), index)
		return like(value, string(char)), found
	}
	if s, ok := value.(*sequence); ok && !s.isView() {
		return at(s.items, index)
	}
	return nil, false
}

func at[T any](items []T, index int) (item T, found bool) {
	if index < 0 {
		index += len(items)
	}
	if index < 0 || index >= len(items) {
		return item, false
	}
	return items[index], true
}

// Python's methods, of which only some can be called here. Each hides a field of the same name.
var (
	dictAttributes = strings.Fields("clear copy fromkeys get items keys pop popitem setdefault update values")
	listAttributes = strings.Fields("append clear copy count extend index insert pop remove reverse sort")
	textAttributes = strings.Fields(`capitalize casefold center count encode endswith expandtabs find format
		format_map index isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace
		istitle isupper join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex
		rjust rpartition rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill`)
)

func (r *run) ownAttribute(value any, name string) (any, bool) {
	var methods []string
	switch value := value.(type) {
	case namespace:
		return value.get(r, name)
	case *loop:
		return value.attribute(r, name)
	case *dict:
		methods = dictAttributes
	case string, markup:
		methods = textAttributes
	case *sequence:
		if i := slices.Index([]string{"grouper", "list"}, name); i >= 0 && value.kind == kindGroup {
			return value.items[i], true
		}
		if value.kind == kindList {
			methods = listAttributes
		} else if !value.isView() {
			methods = []string{"count", "index"}
		}
	}
	return method(name), slices.Contains(methods, name)
}

// slice is value[start:stop:step].
func (r *run) slice(value, start, stop, step any) any {
	if text, isText := asText(value); isText {
		part := string(sliced(r.runes(text), start, stop, step))
		r.allocate(len(part))
		return like(value, part)
	}
	s, _ := value.(*sequence)
	if s == nil || s.isView() {
		panic(wrong("text or a list", value))
	}
	return r.sequence(s.family(), sliced(s.items, start, stop, step)...)
}

func sliced[T any](items []T, start, stop, step any) (part []T) {
	by, first, last := 1, 0, len(items)
	if step != nil {
		by = whole(step)
	}
	if by == 0 {
		panic(failf("the step of a slice cannot be zero"))
	} else if by < 0 {
		first, last = len(items)-1, -1
	}
	place := func(given any, otherwise int) int {
		if given == nil {
			return otherwise
		}
		index := whole(given)
		if index < 0 {
			index += len(items)
		}
		return max(min(first, last), min(index, max(first, last)))
	}
	for i, end := place(start, first), place(stop, last); (by > 0 && i < end) || (by < 0 && i > end); i += by {
		part = append(part, items[i])
	}
	return part
}
