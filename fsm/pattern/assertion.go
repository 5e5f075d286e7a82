package pattern

import (
	"strings"
	"unicode/utf8"
)

func asserts(holds func(text string, at int) bool) *node {
	return &node{kind: assertion, holds: holds, size: 1}
}

func atStart(_ string, at int) bool  { return at == 0 }
func atEnd(text string, at int) bool { return at == len(text) }

func withinCRLF(text string, at int) bool {
	return at > 0 && text[at-1] == '\r' && strings.HasPrefix(text[at:], "\n")
}

// caret is ^.
func caret(flags Flags) *node {
	switch {
	case flags&Multiline == 0:
		return asserts(atStart)
	case flags&Java == 0:
		return asserts(func(text string, at int) bool { return at == 0 || text[at-1] == '\n' })
	}
	return asserts(func(text string, at int) bool {
		before, _ := utf8.DecodeLastRuneInString(text[:at])
		return at < len(text) && (at == 0 || endsJavaLine(before)) && !withinCRLF(text, at)
	})
}

// dollar is $, which also holds before the line break that ends a text.
func dollar(flags Flags) *node {
	anyLine := flags&Multiline != 0
	if flags&Java == 0 {
		return asserts(func(text string, at int) bool {
			return at == len(text) || (text[at] == '\n' && (anyLine || at == len(text)-1))
		})
	}
	return asserts(func(text string, at int) bool {
		next, width := utf8.DecodeRuneInString(text[at:])
		last := at+width == len(text) || text[at:] == "\r\n"
		return width == 0 || (endsJavaLine(next) && !withinCRLF(text, at) && (anyLine || last))
	})
}

// boundary is \b, or else \B.
func boundary(flags Flags, wanted bool) *node {
	isWord := IsWord
	if flags&Java != 0 {
		isWord = isJavaWord
	} else if flags&asciiClasses != 0 {
		isWord = isASCIIWord
	}
	return asserts(func(text string, at int) bool {
		before, _ := utf8.DecodeLastRuneInString(text[:at])
		after, _ := utf8.DecodeRuneInString(text[at:])
		return (isWord(before) != isWord(after)) == wanted && (text != "" || flags&Java != 0)
	})
}
