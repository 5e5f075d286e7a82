package jinja

import (
	"slices"
	"sort"
	"strings"
)

var lengthFilter = &function{needsList: true, do: func(c *call, value any) any { return integer(c.length(value)) }}

var listFilters = map[string]*function{
	"length": lengthFilter, "count": lengthFilter,
	"list": takes("", func(c *call, value any) any { return c.list(c.items(value)...) }),
	"first": takes("", func(c *call, value any) any {
		item, found := c.cursor(value)()
		return pick[any](found, item, undefined{hint: "there is no first item of an empty list"})
	}),
	"last":    {do: last, needsList: true},
	"reverse": takes("", reverse),
	"join": takes("d? attribute?", func(c *call, value any) any {
		get := c.getter(c.or(1, nil), nil)
		return c.join(value, c.str(c.or(0, "")), func(item any) string { return c.str(get(item)) })
	}),
	"sum":        takes("attribute? start?", sum),
	"min":        extreme("<"),
	"max":        extreme(">"),
	"sort":       takes("reverse? case_sensitive? attribute?", sortFilter),
	"dictsort":   takes("case_sensitive? by? reverse?", dictSort).checking(only(1, "dictsort's by", "key", "value")),
	"groupby":    takes("attribute default? case_sensitive?", groupBy),
	"batch":      lazily("linecount fill_with?", batch),
	"slice":      lazily("slices fill_with?", columns),
	"map":        {params: "* attribute? default?", do: mapFilter, check: checkMap, applies: filters, lazy: true},
	"select":     selecting("*", true),
	"reject":     selecting("*", false),
	"selectattr": selecting("attribute *", true),
	"rejectattr": selecting("attribute *", false),
	"items": lazily("", func(c *call, value any) *sequence {
		if is[undefined](value) {
			return c.list()
		}
		return c.mapping(value).view(c.run, kindItems)
	}),
}

// lazily makes a filter that gives a generator of what a function works out.
func lazily(params string, do func(c *call, value any) *sequence) *function {
	return &function{params: params, lazy: true, do: func(c *call, value any) any {
		return c.generate(func() cursor { return c.cursor(do(c, value)) })
	}}
}

func last(c *call, value any) any {
	if c.length(value) == 0 {
		return undefined{hint: "there is no last item of an empty list"}
	}
	if s, ok := value.(*sequence); ok {
		return s.items[len(s.items)-1]
	} else if d, ok := value.(*dict); ok {
		return d.ordered(c.run)[d.size()-1]
	}
	return c.item(value, integer(-1))
}

func reverse(c *call, value any) any {
	if text, isText := asText(value); isText {
		return like(value, c.reversed(text))
	}
	items := c.list(c.items(value)...)
	slices.Reverse(items.items)
	if is[*generator](value) {
		return items
	}
	return &generator{c.cursor(items)}
}

// getter follows an attribute such as "a.0.b".
func (r *run) getter(attribute, otherwise any) func(any) any {
	var path []any
	if text, isText := asText(attribute); isText {
		path = mapped(r.split(r.text(text), ".", -1).items, func(part any) any {
			if digits := r.text(part); digits != "" && strings.Trim(digits, "0123456789") == "" {
				return integer(size(digits))
			}
			return part
		})
	} else if attribute != nil {
		path = []any{attribute}
	}
	return func(item any) any {
		r.spend(2 * len(path))
		for _, key := range path {
			item = r.item(item, key)
			if otherwise != nil && is[undefined](item) {
				item = otherwise
			}
		}
		return item
	}
}

// folding makes a getter give text in lower case, unless case matters.
func (r *run) folding(get func(any) any, caseSensitive bool) func(any) any {
	return func(item any) any {
		key := get(item)
		if text, isText := asText(key); isText && !caseSensitive {
			return r.lower(text)
		}
		return key
	}
}

func sum(c *call, value any) any {
	get, total := c.getter(c.or(0, nil), nil), c.or(1, integer(0))
	if _, isText := asText(total); isText {
		panic(failf("sum does not add text: use join"))
	}
	for item := range c.each(value) {
		total = c.calculate("+", total, get(item))
	}
	return total
}

func extreme(operator string) *function {
	return takes("case_sensitive? attribute?", func(c *call, value any) any {
		items, get := c.items(value), c.folding(c.getter(c.or(1, nil), nil), c.flag(0))
		if len(items) == 0 {
			return undefined{hint: "an empty list has no least or greatest item"}
		}
		best, keys := 0, mapped(items, get)
		for i := 1; i < len(keys); i++ {
			best = pick(c.compare(operator, keys[i], keys[best]), i, best)
		}
		return items[best]
	})
}

func (r *run) sorted(items []any, reversed bool, key func(any) any) []any {
	r.allocate(2 * itemSize * len(items))
	keys, order := mapped(items, key), make([]int, len(items))
	for i := range order {
		order[i] = i
	}
	sort.SliceStable(order, func(i, j int) bool {
		return r.order(keys[order[i]], keys[order[j]]) == pick(reversed, 1, -1)
	})
	return mapped(order, func(i int) any { return items[i] })
}

func sortFilter(c *call, value any) any {
	attributes := []any{c.or(2, nil)}
	if text, isText := asText(attributes[0]); isText {
		attributes = c.split(text, ",", -1).items
	}
	getters := mapped(attributes, func(attribute any) func(any) any {
		return c.folding(c.getter(attribute, nil), c.flag(1))
	})
	return c.list(c.sorted(c.items(value), c.count(0, 0) != 0, func(item any) any {
		return c.list(mapped(getters, func(get func(any) any) any { return get(item) })...)
	})...)
}

func dictSort(c *call, value any) any {
	get := c.getter(integer(pick(c.or(1, "key") == "key", 0, 1)), nil)
	return c.list(c.sorted(c.mapping(value).view(c.run, kindItems).items, c.count(2, 0) != 0,
		c.folding(get, c.flag(0)))...)
}

func groupBy(c *call, value any) any {
	get := c.getter(c.args[0], c.or(1, nil))
	key, groups := c.folding(get, c.flag(2)), c.list()
	var members *sequence
	for _, item := range c.sorted(c.items(value), false, key) {
		if members == nil || !c.equal(key(members.items[0]), key(item)) {
			members = c.list()
			groups.add(c.run, c.sequence(kindGroup, get(item), members))
		}
		members.add(c.run, item)
	}
	return groups
}

func batch(c *call, value any) *sequence {
	rows, row := c.list(), c.list()
	for item := range c.each(value) {
		if c.equal(integer(len(row.items)), c.args[0]) {
			rows.add(c.run, row)
			row = c.list()
		}
		row.add(c.run, item)
	}
	if len(row.items) > 0 {
		for c.or(1, nil) != nil && len(row.items) < whole(c.args[0]) {
			row.add(c.run, c.args[1])
		}
		rows.add(c.run, row)
	}
	return rows
}

func columns(c *call, value any) *sequence {
	items, count, all := c.items(value), whole(c.args[0]), c.list()
	if count == 0 {
		panic(byZero())
	}
	each, longer := len(items)/count, len(items)%count
	for i := range count {
		length := each + pick(i < longer, 1, 0)
		column := c.list(slices.Clone(items[:length])...)
		items = items[length:]
		if c.or(1, nil) != nil && i >= longer {
			column.add(c.run, c.args[1])
		}
		all.add(c.run, column)
	}
	return all
}

// lenientCursor is how map and select start: whatever is false has no items.
func (r *run) lenientCursor(value any) cursor { return r.cursor(pick[any](r.truth(value), value, "")) }

func checkMap(c *call, _ any) {
	if is[absent](c.args[0]) && c.inner == nil {
		panic(failf("map takes the name of a filter, or else an attribute"))
	}
}

func mapFilter(c *call, value any) any {
	return c.generate(func() cursor {
		next, change := c.lenientCursor(value), c.inner
		if change == nil {
			change = c.getter(c.args[0], c.or(1, nil))
		}
		return func() (any, bool) {
			if item, more := next(); more {
				return change(item), true
			}
			return nil, false
		}
	})
}

func selecting(params string, wanted bool) *function {
	return &function{params: params, applies: tests, lazy: true, do: func(c *call, value any) any {
		return c.generate(func() cursor {
			attribute, _ := at(c.args, 0)
			next, get := c.lenientCursor(value), c.getter(attribute, nil)
			test := pick(c.inner != nil, c.inner, func(item any) any { return item })
			return func() (any, bool) {
				for {
					if item, more := next(); !more || c.truth(test(get(item))) == wanted {
						return item, more
					}
				}
			}
		})
	}}
}
