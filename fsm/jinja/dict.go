package jinja

import (
	"math"
	"math/big"
	"slices"
	"strconv"
)

// dict is a map that keeps the order of its keys. One from the scope is converted only as far as it is read.
type dict struct {
	// source is the map from the scope, until all of it has been converted. values then holds what has been read.
	source map[string]any
	keys   []any
	values map[hash]any
}

// hash is the same for keys that Python takes as equal, such as 1 and 1.0.
type hash struct {
	kind byte
	text string
}

const entrySize = 128

func (r *run) dict() *dict {
	r.allocate(4 * entrySize)
	return &dict{values: map[hash]any{}}
}

func (r *run) hash(key any) hash {
	h, ok := r.tryHash(key)
	if !ok {
		panic(failf("a %s cannot be a key", typeName(key)))
	}
	return h
}

func (r *run) tryHash(key any) (hash, bool) {
	if text, ok := asText(key); ok {
		r.spend(1 + len(text)/64)
		return hash{'s', text}, true
	}
	switch key := promoted(key).(type) {
	case nil:
		return hash{}, true
	case *big.Int:
		r.spend(2 + key.BitLen()/16)
		return hash{'n', key.Text(16)}, true
	case float64:
		if key == math.Trunc(key) && !math.IsInf(key, 0) {
			return r.tryHash(truncate(key))
		}
		return hash{'f', formatFloat(key)}, true
	case *sequence:
		return r.hashItems(key)
	case undefined:
		if key.lenient {
			return hash{kind: 'u'}, true
		}
	}
	usable(key)
	return hash{}, false
}

func (r *run) hashItems(s *sequence) (hash, bool) {
	if s.family() != kindTuple && s.kind != kindRange {
		return hash{}, false
	}
	r.descend()
	defer r.ascend()
	b := builder{run: r}
	for _, item := range s.items {
		h, ok := r.tryHash(item)
		if !ok {
			return h, false
		}
		b.add(strconv.Itoa(len(h.text)), string(rune(h.kind)), h.text)
	}
	return hash{s.family()[0], b.String()}, true
}

func (d *dict) size() int { return len(d.source) + len(d.keys) }

func (d *dict) get(r *run, key any) (any, bool) {
	h := r.hash(key)
	value, found := d.values[h]
	if found || h.kind != 's' {
		return value, found
	}
	value, found = d.source[h.text]
	if !found {
		return nil, false
	}
	if d.values == nil {
		r.allocate(3 * entrySize)
		d.values = map[hash]any{}
	}
	r.allocate(entrySize)
	value = r.convert(value)
	d.values[h] = value
	return value, true
}

// ordered gives the keys, which the caller must not change.
func (d *dict) ordered(r *run) []any {
	if d.source != nil {
		keys := mapped(r.keysInOrder(d.source), func(key string) any { return key })
		for _, key := range keys {
			d.get(r, key)
		}
		d.keys, d.source = keys, nil
	}
	return d.keys
}

func (d *dict) set(r *run, key, value any) {
	d.ordered(r)
	h := r.hash(key)
	if _, found := d.values[h]; !found {
		r.allocate(entrySize)
		d.keys = append(d.keys, key)
	}
	if d.values == nil {
		d.values = map[hash]any{}
	}
	d.values[h] = value
}

// all yields the keys with their values.
func (d *dict) all(r *run) func(func(key, value any) bool) {
	return func(yield func(key, value any) bool) {
		for _, key := range d.ordered(r) {
			if !yield(key, d.values[r.hash(key)]) {
				return
			}
		}
	}
}

// view gives the keys, the values or the items.
func (d *dict) view(r *run, kind string) *sequence {
	view := r.sequence(kind)
	for key, value := range d.all(r) {
		switch kind {
		case kindKeys:
			view.add(r, key)
		case kindValues:
			view.add(r, value)
		default:
			view.add(r, r.tuple(key, value))
		}
	}
	return view
}

// update takes the entries of a map, or of a list of pairs.
func (d *dict) update(r *run, from any) *dict {
	if other, ok := from.(*dict); ok {
		from = other.view(r, kindItems)
	}
	for _, pair := range r.items(from) {
		both := r.unpack(pair, 2)
		d.set(r, both[0], both[1])
	}
	return d
}

func (d *dict) remove(r *run, key any) {
	h := r.hash(key)
	d.keys = slices.DeleteFunc(slices.Clone(d.ordered(r)), func(other any) bool { return r.hash(other) == h })
	delete(d.values, h)
}
