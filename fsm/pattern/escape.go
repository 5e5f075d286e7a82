package pattern

import (
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// dots gives what a dot matches, by the flags that decide it.
var dots = sync.OnceValue(func() map[Flags]*node {
	except := func(tests ...func(rune) bool) *node { return (&set{tests: tests, negated: true}).node() }
	return map[Flags]*node{0: except(among("\n")), Java: except(endsJavaLine), dotAll: except(),
		Java | dotAll: except()}
})

// escape reads what follows a backslash outside brackets.
func (p *parser) escape() *node {
	switch {
	case p.accept("A"):
		return asserts(atStart)
	case p.java && p.accept("Z"):
		return dollar(Java)
	case p.accept("Z"), p.java && p.accept("z"):
		return asserts(atEnd)
	case p.accept("b"):
		return boundary(p.flags, true)
	case p.accept("B"):
		return boundary(p.flags, false)
	case p.java && p.accept("k<"):
		return p.reference(p.names[p.until(">")])
	}
	if digits := leading(p.rest, "0123456789", 2); digits != "" && digits[0] != '0' {
		if p.java || len(leading(p.rest, octalDigits, 3)) < 3 {
			number, _ := strconv.Atoi(digits) // two digits
			p.accept(digits)
			return p.reference(number)
		}
	}
	char, test := p.escaped()
	if test != nil {
		return (&set{tests: []func(rune) bool{test}}).node()
	}
	return p.literal(char)
}

const octalDigits = "01234567"

// leading gives the first characters of a text, as long as they are allowed.
func leading(text, allowed string, most int) string {
	text = text[:min(most, len(text))]
	return text[:len(text)-len(strings.TrimLeft(text, allowed))]
}

var controls = map[rune]rune{'a': '\a', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}

// escaped reads an escape that stands for a character, or else for a class.
func (p *parser) escaped() (rune, func(rune) bool) {
	if digits := leading(p.rest, octalDigits, 3); digits != "" {
		return p.octal(digits), nil
	}
	char := p.next()
	if test := p.shorthand(char); test != nil {
		if unicode.IsUpper(char) {
			return 0, not(test)
		}
		return 0, test
	}
	switch {
	case controls[char] != 0:
		return controls[char], nil
	case char == 'e' && p.java:
		return 0x1b, nil
	case char == 'x' && p.java && p.accept("{"):
		return p.code(p.until("}"), 16), nil
	case char == 'x':
		return p.hexadecimal(2), nil
	case char == 'u':
		return p.hexadecimal(4), nil
	case char == 'U' && !p.java:
		return p.hexadecimal(8), nil
	case isASCIILetter(char) || isASCIIDigit(char):
		p.fail(`\%c is not supported`, char)
	}
	return char, nil
}

func (p *parser) octal(digits string) rune {
	if p.java { // a zero, and then up to three digits
		if !p.accept("0") {
			p.fail(`\%s is not supported`, digits)
		}
		digits = leading(p.rest, octalDigits, 3)
		if len(digits) == 3 && digits[0] > '3' {
			digits = digits[:2]
		}
	}
	p.accept(digits)
	char := p.code(digits, 8)
	if char > 0o377 {
		p.fail(`\%s is out of range`, digits)
	}
	return char
}

func (p *parser) hexadecimal(count int) rune {
	if len(p.rest) < count {
		p.fail("an escape needs %d hexadecimal digits", count)
		return 0
	}
	digits := p.rest[:count]
	p.accept(digits)
	return p.code(digits, 16)
}

func (p *parser) code(digits string, base int) rune {
	code, err := strconv.ParseUint(digits, base, 31)
	if err != nil || !utf8.ValidRune(rune(code)) {
		p.fail("%q is not the code of a character", digits)
	}
	return rune(code)
}

// shorthand gives the class of \d and its like, in either case, or nil.
func (p *parser) shorthand(letter rune) func(rune) bool {
	if !isASCIILetter(letter) {
		return nil
	}
	pick := func(ascii, all func(rune) bool) func(rune) bool {
		if p.flags&asciiClasses != 0 {
			return ascii
		}
		return all
	}
	letter = unicode.ToLower(letter)
	switch {
	case letter == 'd':
		return pick(isASCIIDigit, unicode.IsDigit)
	case letter == 's':
		return pick(isASCIISpace, IsSpace)
	case letter == 'w':
		return pick(isASCIIWord, IsWord)
	case letter == 'h' && p.java:
		return isHorizontalSpace
	case letter == 'v' && p.java:
		return isVerticalSpace
	case letter == 'p' && p.java:
		return p.property()
	}
	return nil
}

func (p *parser) property() func(rune) bool {
	name := string(p.next())
	if name == "{" {
		name = p.until("}")
	}
	test := posixClasses[name]
	if table := unicode.Categories[name]; table != nil && name[0] != 'C' {
		test = func(char rune) bool { return unicode.Is(table, char) }
	}
	cased := name == "Lower" || name == "Upper" || name == "Ll" || name == "Lu" || name == "Lt"
	if test == nil || (cased && p.flags&IgnoreCase != 0) {
		p.fail(`\p{%s} is not supported here`, name)
	}
	return test
}

// class reads what follows an opening bracket.
func (p *parser) class() *node {
	s := &set{negated: p.accept("^"), flags: p.flags}
	for first := true; p.err == nil && (first || !p.accept("]")); first = false {
		low, test := p.member()
		isRange := len(p.rest) > 1 && p.rest[0] == '-' && p.rest[1] != ']'
		switch {
		case test != nil && (p.java || !isRange):
			s.tests = append(s.tests, test)
		case isRange:
			p.next()
			high, highTest := p.member()
			if test != nil || highTest != nil || high < low {
				p.fail("a range in brackets must go from one character up to another")
			}
			s.spans = append(s.spans, span{low, high})
		default:
			s.spans = append(s.spans, span{low, low})
		}
	}
	return s.node()
}

func (p *parser) member() (rune, func(rune) bool) {
	switch {
	case p.rest == "":
		p.fail("missing ]")
	case p.java && (p.rest[0] == '[' || strings.HasPrefix(p.rest, "&&")):
		p.fail(`[ and && within brackets are not supported: write \[ or \&, and \p{Alpha} for [:alpha:]`)
	case !p.java && p.accept(`\b`):
		return '\b', nil
	case p.accept(`\`):
		return p.escaped()
	}
	return p.next(), nil
}
