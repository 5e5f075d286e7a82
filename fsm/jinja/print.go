package jinja

import (
	"fmt"
	"math/big"
	"strings"
	"unicode"
)

// str is Python's.
func (r *run) str(value any) string {
	if text, ok := asText(value); ok || isLenient(value) {
		r.scan(text)
		return text
	}
	usable(value)
	return r.repr(value)
}

func (r *run) repr(value any) string {
	b := builder{run: r}
	b.repr(value)
	return b.String()
}

func (b *builder) repr(value any) {
	r := b.run
	r.descend()
	defer r.ascend()
	switch value := value.(type) {
	case nil:
		b.add("None")
	case bool:
		b.add(pick(value, "True", "False"))
	case *big.Int:
		r.spend(2 + value.BitLen()/8)
		b.add(value.String())
	case float64:
		r.spend(4)
		b.add(formatFloat(value))
	case string:
		b.quoted(value)
	case markup:
		b.add("Markup(", r.repr(string(value)), ")")
	case undefined:
		b.add("Undefined")
	case *sequence:
		b.sequence(value)
	case *dict:
		b.add("{")
		separator := ""
		for key, member := range value.all(r) {
			b.add(separator, r.repr(key), ": ")
			b.repr(member)
			separator = ", "
		}
		b.add("}")
	case namespace:
		b.add("<Namespace ", r.repr(value.dict), ">")
	default: // Python would print its address
		panic(wrong("something to print", value))
	}
}

func pick[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func (b *builder) sequence(s *sequence) {
	opening, closing := "[", "]"
	switch {
	case s.label != "":
		b.add(s.label)
		return
	case s.family() == kindTuple:
		opening, closing = "(", pick(len(s.items) == 1, ",)", ")")
	case s.kind != kindList:
		opening, closing = s.kind+"([", "])"
	}
	b.add(opening)
	for i, item := range s.items {
		b.add(pick(i > 0, ", ", ""))
		b.repr(item)
	}
	b.add(closing)
}

// escaping adds a text in which some characters are spelled otherwise. spell gives "" for the others.
func (b *builder) escaping(text string, spell func(rune) string) {
	b.run.spend(len(text) / 2)
	copied := 0
	for i, char := range text {
		if spelled := spell(char); spelled != "" {
			b.run.spend(4)
			b.add(text[copied:i], spelled)
			copied = i + len(string(char))
		}
	}
	b.add(text[copied:])
}

var reprEscapes = map[rune]string{'\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func (b *builder) quoted(text string) {
	quote := pick(strings.Contains(text, "'") && !strings.Contains(text, `"`), `"`, "'")
	b.add(quote)
	b.escaping(text, func(char rune) string {
		switch {
		case char == rune(quote[0]):
			return `\` + quote
		case char != '\\' && unicode.IsPrint(char):
			return ""
		case reprEscapes[char] != "":
			return reprEscapes[char]
		}
		return codeOf(char)
	})
	b.add(quote)
}

func codeOf(char rune) string {
	return fmt.Sprintf(pick(char < 0x100, `\x%02x`, pick(char < 0x10000, `\u%04x`, `\U%08x`)), char)
}

func (r *run) escaped(text string, spell func(rune) string) string {
	b := builder{run: r}
	b.escaping(text, spell)
	return b.String()
}

var htmlEscapes = map[rune]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '\'': "&#39;", '"': "&#34;"}

func (r *run) escape(value any) markup {
	if safe, ok := value.(markup); ok {
		return safe
	}
	return markup(r.escaped(r.str(value), func(char rune) string { return htmlEscapes[char] }))
}
