package pattern

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type span struct{ first, last rune }

// set is a class of characters.
type set struct {
	spans   []span
	tests   []func(rune) bool
	negated bool
	flags   Flags
	ascii   [2]uint64 // the answers, worked out beforehand
}

func (s *set) node() *node {
	for char := range rune(utf8.RuneSelf) {
		if s.contains(char) {
			s.ascii[char/64] |= 1 << (char % 64)
		}
	}
	return single(node{kind: class, set: s})
}

func (s *set) has(char rune, cost *int) bool {
	if char < utf8.RuneSelf {
		return s.ascii[char/64]&(1<<(char%64)) != 0
	}
	*cost += 4 + len(s.spans) + 4*len(s.tests)
	return s.contains(char)
}

func (s *set) contains(char rune) bool {
	found := s.spanned(char) || slices.ContainsFunc(s.tests, func(test func(rune) bool) bool { return test(char) })
	for other := otherCase(char, s.flags); !found && other != char; other = otherCase(other, s.flags) {
		found = s.spanned(other)
	}
	return found != s.negated
}

func (s *set) spanned(char rune) bool {
	return slices.ContainsFunc(s.spans, func(s span) bool { return s.first <= char && char <= s.last })
}

// alsoAlike extends Unicode's simple folding with the letters that Python also takes for one another.
var alsoAlike = map[rune]rune{
	'i': 'İ', 'İ': 'ı', 'ı': 'I', 0x390: 0x1FD3, 0x1FD3: 0x390, 0x3B0: 0x1FE3, 0x1FE3: 0x3B0, 0xFB05: 0xFB06,
	0xFB06: 0xFB05,
}

// otherCase goes round the characters that count as the same one.
func otherCase(char rune, flags Flags) rune {
	switch {
	case flags&IgnoreCase == 0:
		return char
	case flags&asciiCase != 0 && isASCIILetter(char):
		return char ^ ('a' - 'A')
	case flags&asciiCase != 0:
		return char
	}
	if other, found := alsoAlike[char]; found {
		return other
	}
	return unicode.SimpleFold(char)
}

func lower(char rune, flags Flags) rune {
	if flags&IgnoreCase == 0 || (flags&asciiCase != 0 && char >= utf8.RuneSelf) {
		return char
	}
	return unicode.ToLower(char)
}

func isASCIILetter(char rune) bool { return 'a' <= char|0x20 && char|0x20 <= 'z' }
func isASCIIDigit(char rune) bool  { return '0' <= char && char <= '9' }
func isASCIIWord(char rune) bool   { return isASCIILetter(char) || isASCIIDigit(char) || char == '_' }
func isASCIISpace(char rune) bool  { return char == ' ' || ('\t' <= char && char <= '\r') }

// IsWord is Python's \w.
func IsWord(char rune) bool { return unicode.IsLetter(char) || unicode.IsNumber(char) || char == '_' }

// IsSpace is Python's \s.
func IsSpace(char rune) bool { return unicode.IsSpace(char) || (0x1c <= char && char <= 0x1f) }

// isJavaWord is what Java's \b looks for, which unlike its \w is not only ASCII.
func isJavaWord(char rune) bool {
	return char == '_' || unicode.In(char, unicode.L, unicode.Nd, unicode.Mn)
}

func among(chars string) func(rune) bool {
	return func(char rune) bool { return strings.ContainsRune(chars, char) }
}

func not(test func(rune) bool) func(rune) bool { return func(char rune) bool { return !test(char) } }

var (
	endsJavaLine      = among("\n\r\u0085\u2028\u2029")
	isVerticalSpace   = among("\n\v\f\r\u0085\u2028\u2029")
	isHorizontalSpace = func(char rune) bool { return char == '\t' || char == 0x180e || unicode.Is(unicode.Zs, char) }
)

// posixClasses are Java's, which hold only ASCII.
var posixClasses = map[string]func(rune) bool{
	"Alpha":  isASCIILetter,
	"Digit":  isASCIIDigit,
	"Alnum":  func(char rune) bool { return isASCIILetter(char) || isASCIIDigit(char) },
	"Lower":  func(char rune) bool { return 'a' <= char && char <= 'z' },
	"Upper":  func(char rune) bool { return 'A' <= char && char <= 'Z' },
	"Punct":  among("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"),
	"XDigit": among("0123456789abcdefABCDEF"),
	"Space":  isASCIISpace,
	"Blank":  among(" \t"),
}
