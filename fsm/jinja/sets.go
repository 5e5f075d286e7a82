package jinja

import "slices"

// unique keeps the first of the items with each key. Like Ansible, it can fall back on comparing whole items with
// each other if some key is a list or a map.
func (r *run) unique(value any, get func(any) any, caseSensitive, fallBack bool) *sequence {
	items, key := r.items(value), r.folding(get, caseSensitive)
	kept, seen := r.list(), map[hash]bool{}
	for _, item := range items {
		h, hashable := r.tryHash(key(item))
		if !hashable && fallBack {
			return r.distinct(items)
		} else if !hashable {
			r.hash(key(item))
		}
		if !seen[h] {
			r.allocate(entrySize)
			seen[h] = true
			kept.add(r, item)
		}
	}
	return kept
}

func (r *run) distinct(items []any) *sequence {
	kept := r.list()
	for _, item := range items {
		if !r.contains(kept, item) {
			kept.add(r, item)
		}
	}
	return kept
}

// among keeps the items that are in another list, or else those that are not.
func (r *run) among(items, other any, wanted bool) *sequence {
	return r.list(slices.DeleteFunc(r.items(items), func(item any) bool {
		return r.contains(other, item) != wanted
	})...)
}

func ofTwoLists(do func(r *run, a, b any) any) *function {
	changeable := func(value any) bool {
		s, ok := value.(*sequence)
		return is[*dict](value) || (ok && (s.kind == kindList || s.isSet()))
	}
	return takes("b", func(c *call, a any) any {
		if !changeable(a) && !changeable(c.args[0]) { // Ansible would give a set, which has no order
			panic(wrong("a list", a))
		}
		return c.unique(do(c.run, a, c.args[0]), c.getter(nil, nil), true, true)
	})
}

func zip(c *call, value any) any {
	cursors := mapped(append([]any{value}, c.further...), c.cursor)
	return &generator{func() (any, bool) {
		row := c.tuple()
		for _, next := range cursors {
			item, more := next()
			if !more {
				return nil, false
			}
			row.add(c.run, item)
		}
		return row, true
	}}
}

func product(c *call, value any) any {
	rows := c.list(c.tuple())
	for _, items := range mapped(append([]any{value}, c.further...), c.items) {
		longer := c.list()
		for _, row := range rows.items {
			for _, item := range items {
				longer.add(c.run, c.add(row, c.tuple(item)))
			}
		}
		rows = longer
	}
	return &generator{c.cursor(rows)}
}
