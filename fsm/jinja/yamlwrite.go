package jinja

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"
)

const yamlWidth = 80

// yamlWriter lays values out as PyYAML does with libyaml. Go's library indents, quotes and folds differently.
type yamlWriter struct {
	builder
	step int
	// compact writes a list or a map that holds no other on one line.
	compact bool
	// anchors has an entry for each list and map, which is a name if the value occurs twice.
	anchors map[any]string
	named   int
	written map[any]bool

	indent, column, flows int
	spaced                bool // the last character was a space
	fresh                 bool // the line has only its indentation and marks so far
}

func (r *run) toYAML(value any, step int, compact bool) string {
	w := yamlWriter{
		builder: builder{run: r}, step: pick(step > 1 && step < 10, step, 2), compact: compact,
		anchors: map[any]string{}, written: map[any]bool{}, indent: -1, spaced: true, fresh: true,
	}
	w.findRepeats(value)
	w.value(value, false)
	w.newLine()
	return w.String()
}

// members gives a list's items, or a map's keys and values in turn, sorted if they can be.
func (w *yamlWriter) members(value any) (members []any, nests bool) {
	r := w.run
	if s, _ := value.(*sequence); s.isPlain() && s.kind != kindGroup {
		return s.items, true
	}
	d, isMap := value.(*dict)
	if !isMap {
		return nil, false
	}
	keys := d.ordered(r)
	if !slices.ContainsFunc(keys, func(key any) bool { return !is[string](key) }) ||
		!slices.ContainsFunc(keys, func(key any) bool { return !isNumber(key) }) {
		keys = r.sorted(keys, false, func(key any) any { return key })
	}
	for _, key := range keys {
		members = append(members, key, r.item(d, key))
	}
	return members, true
}

func hasMembers(value any) bool { return is[*dict](value) || is[*sequence](value) }

func (w *yamlWriter) findRepeats(value any) {
	w.run.descend()
	defer w.run.ascend()
	if !hasMembers(value) {
		return
	}
	if name, seen := w.anchors[value]; seen && name == "" {
		w.named++
		w.anchors[value] = fmt.Sprintf("id%03d", w.named)
	} else if !seen {
		members, _ := w.members(value)
		w.run.allocate(2 * entrySize)
		w.anchors[value] = ""
		for _, member := range members {
			w.findRepeats(member)
		}
	}
}

func (w *yamlWriter) put(text string) {
	w.add(text)
	w.column += utf8.RuneCountInString(text)
}

// mark writes an indicator. One that keeps the line fresh lets a list or a map start right after it.
func (w *yamlWriter) mark(text string, spaceBefore, keepsFresh bool) {
	w.put(pick(spaceBefore && !w.spaced, " ", "") + text)
	w.spaced, w.fresh = text == "[" || text == "{", w.fresh && keepsFresh
}

func (w *yamlWriter) newLine() {
	indent := max(0, w.indent)
	if !w.fresh || w.column > indent || (w.column == indent && !w.spaced) {
		w.add("\n")
		w.column = 0
	}
	w.put(w.run.repeat(" ", indent-w.column))
	w.spaced, w.fresh = true, true
}

// deeper indents, until the function that it returns is called.
func (w *yamlWriter) deeper(flows bool) func() {
	outer := w.indent
	w.indent = pick(outer < 0, pick(flows, w.step, 0), outer+w.step)
	return func() { w.indent = outer }
}

func (w *yamlWriter) value(value any, inMap bool) {
	w.run.descend()
	defer w.run.ascend()
	if hasMembers(value) && w.written[value] {
		w.mark("*"+w.anchors[value], true, false)
		return
	}
	members, nests := w.members(value)
	if !nests {
		w.scalar(value, false)
		return
	}
	if w.anchors[value] != "" {
		w.mark("&"+w.anchors[value], true, false)
		w.written[value] = true
	}
	holdsOthers := slices.ContainsFunc(members, hasMembers)
	switch isMap := is[*dict](value); {
	case len(members) == 0 || (w.compact && !holdsOthers):
		w.flow(members, isMap)
	case isMap:
		defer w.deeper(false)()
		for pair := range slices.Chunk(members, 2) {
			w.newLine()
			w.pair(pair[0], pair[1])
		}
	default:
		if !inMap || w.fresh { // under a key, a list is not indented
			defer w.deeper(false)()
		}
		for _, item := range members {
			w.newLine()
			w.mark("-", true, true)
			w.value(item, false)
		}
	}
}

func (w *yamlWriter) flow(members []any, isMap bool) {
	w.mark(pick(isMap, "{", "["), true, false)
	restore := w.deeper(true)
	w.flows++
	for i := 0; i < len(members); i += pick(isMap, 2, 1) {
		if i > 0 {
			w.mark(",", false, false)
		}
		if w.column > yamlWidth {
			w.newLine()
		}
		if isMap {
			w.pair(members[i], members[i+1])
		} else {
			w.value(members[i], false)
		}
	}
	w.flows--
	restore()
	w.mark(pick(isMap, "}", "]"), false, false)
}

func (w *yamlWriter) pair(key, value any) {
	if text, _ := key.(string); len(text) <= 128 && !strings.ContainsAny(text, yamlBreaks) {
		w.scalar(key, true)
		w.mark(":", false, false)
	} else {
		w.mark("?", true, w.flows == 0)
		w.scalar(key, false)
		if w.flows == 0 || w.column > yamlWidth {
			w.newLine()
		}
		w.mark(":", true, w.flows == 0)
	}
	w.value(value, true)
}

var yamlWords = strings.NewReplacer("None", "null", "True", "true", "False", "false", "nan", ".nan", "inf", ".inf")

func (w *yamlWriter) scalar(value any, isKey bool) {
	defer w.deeper(true)()
	switch value := value.(type) {
	case nil, bool, *big.Int, float64:
		text := yamlWords.Replace(w.run.str(value))
		if is[float64](value) && !strings.Contains(text, ".") {
			text = strings.Replace(text, "e", ".0e", 1)
		}
		w.mark(text, true, false)
	case string:
		w.quote(value, !isKey)
	default:
		panic(wrong("a value that YAML has", value))
	}
}
