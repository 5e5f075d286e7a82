package jinja

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

// dumper is Python's json.dumps.
type dumper struct {
	builder
	indented, sorted, ascii bool
	indent                  string
}

func (r *run) dumps(value, indent any, sorted, ascii bool) string {
	d := dumper{builder: builder{run: r}, indented: indent != nil, sorted: sorted, ascii: ascii}
	if d.indented {
		d.indent = r.indentation(indent)
	}
	d.value(value, 0)
	return d.String()
}

// indentation takes a text as it is, and a number for so many spaces.
func (r *run) indentation(width any) string {
	if text, isText := asText(width); isText {
		return text
	}
	return r.repeat(" ", whole(width))
}

var jsonWords = strings.NewReplacer("None", "null", "True", "true", "False", "false", "nan", "NaN", "inf", "Infinity")

// jsonKey spells what can be a key. That is also every value that has no parts.
func (r *run) jsonKey(key any) string {
	switch key.(type) {
	case nil, bool, *big.Int, float64:
		return jsonWords.Replace(r.str(key))
	}
	return r.text(key)
}

func (d *dumper) value(value any, level int) {
	r := d.run
	r.descend()
	defer r.ascend()
	switch value := value.(type) {
	case nil, bool, *big.Int, float64:
		d.add(r.jsonKey(value))
	case string, markup:
		d.quoted(r.text(value))
	case *dict:
		pairs := value.view(r, kindItems).items
		if d.sorted {
			pairs = r.sorted(pairs, false, func(pair any) any { return pair })
		}
		d.members("{", "}", pairs, level, func(pair any) {
			both := r.unpack(pair, 2)
			d.quoted(r.jsonKey(both[0]))
			d.add(": ")
			d.value(both[1], level+1)
		})
	default:
		s, _ := value.(*sequence)
		if !s.isPlain() {
			panic(wrong("a value that JSON has", value))
		}
		d.members("[", "]", s.items, level, func(item any) { d.value(item, level+1) })
	}
}

func (d *dumper) members(opening, closing string, members []any, level int, write func(any)) {
	d.add(opening)
	for i, member := range members {
		if d.indented {
			d.add(pick(i > 0, ",\n", "\n"), d.run.repeat(d.indent, level+1))
		} else if i > 0 {
			d.add(", ")
		}
		write(member)
	}
	if d.indented && len(members) > 0 {
		d.add("\n", d.run.repeat(d.indent, level))
	}
	d.add(closing)
}

var jsonEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}

func jsonCode(char rune) string {
	if high, low := utf16.EncodeRune(char); char > 0xffff {
		return jsonCode(high) + jsonCode(low)
	}
	return fmt.Sprintf(`\u%04x`, char)
}

func (d *dumper) quoted(text string) {
	d.add(`"`)
	d.escaping(text, func(char rune) string {
		if jsonEscapes[char] == "" && (char < ' ' || (d.ascii && char > '~')) {
			return jsonCode(char)
		}
		return jsonEscapes[char]
	})
	d.add(`"`)
}

// toSafeJSON is Jinja's tojson, whose result can stand in HTML.
func toSafeJSON(c *call, value any) any {
	return markup(c.escaped(c.dumps(value, c.or(0, nil), true, true), func(char rune) string {
		if strings.ContainsRune("<>&'", char) {
			return jsonCode(char)
		}
		return ""
	}))
}

func fromJSON(c *call, text string) any {
	c.allocate(2 * len(text))
	raw := []byte(text)
	c.spend(len(text))
	if !json.Valid(raw) {
		panic(failf("from_json was given text that is not JSON"))
	}
	return c.load(newDecoder(raw))
}

// load reads a value of valid JSON.
func (r *run) load(decoder *jsontext.Decoder) any {
	r.descend()
	defer r.ascend()
	switch t, _ := decoder.ReadToken(); t.Kind() {
	case '"':
		return t.String()
	case '0':
		return r.number(t.String())
	case 't', 'f':
		return t.Bool()
	case '[':
		items := r.list()
		for decoder.PeekKind() != ']' {
			items.add(r, r.load(decoder))
		}
		_, _ = decoder.ReadToken()
		return items
	case '{':
		members := r.dict()
		for decoder.PeekKind() != '}' {
			members.set(r, r.load(decoder), r.load(decoder))
		}
		_, _ = decoder.ReadToken()
		return members
	}
	return nil
}
