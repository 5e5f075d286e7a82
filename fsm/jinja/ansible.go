package jinja

import (
	"path"
	"slices"
	"strings"

	"opsmesh/fsm/pattern"
)

// rulebookFilters are those of ansible-rulebook, which differ a little from Ansible's of the same names.
var rulebookFilters = map[string]*function{
	"regex_replace": rulebookReplace,
	"basename":      orEmpty(basename),
	"dirname":       orEmpty(dirname),
	"normpath":      orEmpty(normalPath),
	"bool": takes("", func(c *call, value any) any {
		if text, isText := asText(value); isText {
			word := strings.TrimFunc(c.lower(text), pattern.IsSpace)
			return slices.Contains([]string{"true", "yes", "on", "1", "t", "y"}, word)
		}
		return c.truth(value)
	}),
}

func orEmpty(change func(*call, string) string) *function {
	return takes("", func(c *call, value any) any {
		if value == nil {
			return ""
		}
		return change(c, c.text(value))
	})
}

var ansibleFilters = map[string]*function{
	"basename":  onText("", basename),
	"dirname":   onText("", dirname),
	"splitext":  onText("", splitExtension),
	"path_join": takes("", joinPath),
	"split":     splitText,
	"bool": takes("", func(c *call, value any) any {
		if text, isText := asText(value); isText {
			return slices.Contains([]string{"true", "yes", "on", "1"}, c.lower(text))
		}
		return pick[any](value == nil, nil, c.equal(value, true))
	}),
	"ternary": takes("true_val false_val none_val?", func(c *call, value any) any {
		if value == nil && c.or(2, nil) != nil {
			return c.args[2]
		}
		return pick(c.truth(value), c.args[0], c.args[1])
	}),
	"mandatory": takes("msg?", func(c *call, value any) any {
		if missing, ok := value.(undefined); ok && c.or(0, nil) == nil {
			panic(missing.failure())
		} else if ok {
			panic(failf("%.400s", c.str(c.args[0])))
		}
		return value
	}),
	"type_debug": takes("", func(_ *call, value any) any { return typeName(value) }),
	"pow":        takes("y", func(c *call, value any) any { return c.power(float(value), float(c.args[0])) }),
	"extract":    takes("container morekeys?", extract),
	"flatten": takes("levels? skip_nulls?", func(c *call, value any) any {
		return c.flatten(c.list(), value, c.count(0, maxNested), c.truth(c.or(1, true)))
	}),
	"combine": takes("* recursive? list_merge?", combine).checking(
		only(1, "list_merge", "replace", "keep", "append", "prepend", "append_rp", "prepend_rp")),
	"dict2items": takes("key_name? value_name?", dictToItems),
	"items2dict": takes("key_name? value_name?", itemsToDict),
	"unique": takes("case_sensitive? attribute?", func(c *call, value any) any {
		return c.unique(value, c.getter(c.or(1, nil), nil), c.flag(0), c.or(0, nil) != false && !c.flag(1))
	}),
	"union":      ofTwoLists(func(r *run, a, b any) any { return r.add(a, b) }),
	"intersect":  ofTwoLists(func(r *run, a, b any) any { return r.among(a, b, true) }),
	"difference": ofTwoLists(func(r *run, a, b any) any { return r.among(a, b, false) }),
	"symmetric_difference": ofTwoLists(func(r *run, a, b any) any {
		return r.among(r.add(a, b), r.among(a, b, true), false)
	}),
	"zip":     {params: "*", lazy: true, do: zip},
	"product": {params: "*", lazy: true, do: product},
}

func basename(_ *call, name string) string { return name[strings.LastIndex(name, "/")+1:] }

func dirname(_ *call, name string) string {
	head := name[:strings.LastIndex(name, "/")+1]
	trimmed := strings.TrimRight(head, "/")
	return pick(trimmed == "", head, trimmed)
}

// normalPath keeps exactly two leading slashes, as POSIX does.
func normalPath(c *call, name string) string {
	return c.concat(pick(strings.HasPrefix(name, "//") && !strings.HasPrefix(name, "///"), "/", ""), path.Clean(name))
}

func splitExtension(c *call, name string) any {
	stem := strings.TrimLeft(basename(c, name), ".")
	if dot := strings.LastIndex(stem, "."); dot >= 0 {
		return c.tuple(strings.TrimSuffix(name, stem[dot:]), stem[dot:])
	}
	return c.tuple(name, "")
}

func joinPath(c *call, value any) any {
	if _, isText := asText(value); isText {
		return value
	}
	if !isList(value) || c.length(value) == 0 {
		panic(wrong("text, or a list with some", value))
	}
	joined := ""
	for _, part := range mapped(c.items(value), c.text) {
		if strings.HasPrefix(part, "/") {
			joined = ""
		}
		joined = c.concat(joined, pick(joined == "" || strings.HasSuffix(joined, "/"), "", "/"), part)
	}
	return joined
}

func isList(value any) bool {
	s, ok := value.(*sequence)
	return ok && !s.isView()
}

func extract(c *call, key any) any {
	keys := []any{key}
	if s, ok := c.args[1].(*sequence); ok && s.kind == kindList {
		keys = append(keys, c.items(s)...)
	} else if c.or(1, nil) != nil {
		keys = append(keys, c.args[1])
	}
	value := c.args[0]
	for _, key := range keys {
		value = c.item(value, key)
	}
	return value
}

func (r *run) flatten(into *sequence, value any, levels int, skipNulls bool) *sequence {
	r.descend()
	defer r.ascend()
	for item := range r.each(value) {
		switch {
		case skipNulls && !is[sealed](item) && (r.equal(item, nil) || r.equal(item, "None") || r.equal(item, "null")):
		case isList(item) && levels > 0:
			r.flatten(into, item, levels-1, skipNulls)
		default:
			into.add(r, item)
		}
	}
	return into
}

func combine(c *call, value any) any {
	all := c.flatten(c.list(), c.list(append([]any{value}, c.further...)...), 1, true).items
	c.requireDefined(c.list(all...))
	if len(all) == 0 {
		return c.dict()
	}
	result := all[len(all)-1]
	for _, earlier := range slices.Backward(all[:len(all)-1]) {
		result = c.merge(c.mapping(earlier), c.mapping(result))
	}
	return result
}

func (r *run) requireDefined(value any) {
	r.descend()
	defer r.ascend()
	if d, ok := value.(*dict); ok {
		value = d.view(r, kindValues)
	}
	if missing, ok := value.(undefined); ok {
		panic(missing.failure())
	} else if s, ok := value.(*sequence); ok {
		for item := range r.each(s) {
			r.requireDefined(item)
		}
	}
}

// alike takes maps that hold a sealed value as different, so that they can still be combined.
func (r *run) alike(a, b *dict) (same bool) {
	nested := r.nested
	err := attempt(func() { same = r.equal(a, b) })
	r.nested = nested
	r.spend(1)
	return same && err == nil
}

func (c *call) merge(low, high *dict) *dict {
	c.descend()
	defer c.ascend()
	how := c.text(c.or(1, "replace"))
	if c.alike(low, high) {
		return c.dict().update(c.run, high)
	}
	result := c.dict().update(c.run, low)
	for key, value := range high.all(c.run) {
		old, _ := low.get(c.run, key)
		if is[*dict](old) && is[*dict](value) && c.flag(0) {
			value = c.merge(c.mapping(old), c.mapping(value))
		} else if isList(old) && isList(value) && typeName(old)+typeName(value) == kindList+kindList {
			value = c.mergeLists(how, old, value)
		}
		result.set(c.run, key, value)
	}
	return result
}

func (r *run) mergeLists(how string, old, value any) any {
	how, withoutRepeats := strings.CutSuffix(how, "_rp")
	if withoutRepeats {
		old = r.among(old, value, false)
	}
	switch how {
	case "append":
		return r.add(old, value)
	case "prepend":
		return r.add(value, old)
	}
	return pick(how == "keep", old, value)
}

func dictToItems(c *call, value any) any {
	items := c.list()
	for key, member := range c.mapping(value).all(c.run) {
		item := c.dict()
		item.set(c.run, c.or(0, "key"), key)
		item.set(c.run, c.or(1, "value"), member)
		items.add(c.run, item)
	}
	return items
}

func itemsToDict(c *call, value any) any {
	if !isList(value) {
		panic(wrong("a list", value))
	}
	result := c.dict()
	for item := range c.each(value) {
		key, hasKey := c.element(item, c.or(0, "key"))
		member, hasValue := c.element(item, c.or(1, "value"))
		if !hasKey || !hasValue {
			panic(failf("items2dict needs a key and a value in every item"))
		}
		result.set(c.run, key, member)
	}
	return result
}
