package condition

import (
	"regexp"
	"slices"
	"strings"
)

var searches = []string{"match", "search", "regex"}

// searchFlags are the options of a search, with their flags in a regular expression.
var searchFlags = map[string]string{"ignorecase": "(?i)", "multiline": "(?m)"}

// tests reads an operand and each "is" or "is not" after it.
func (p *parser) tests() expression {
	subject := p.ordering(0)
	for p.accept("is") {
		p.refuseBare(subject)
		negated := p.accept("not")
		switch name := p.take(word, "a test such as defined"); {
		case name == "defined":
			subject = defined{subject: subject, negated: negated}
		case slices.Contains(searches, name):
			subject = p.search(name, subject, negated)
		case name == "select" || name == "selectattr":
			subject = p.selection(name, subject, negated)
		default:
			p.fail("unknown test %q: use defined, match, search, regex, select or selectattr", name)
		}
	}
	return subject
}

func (p *parser) search(kind string, subject expression, negated bool) expression {
	p.expect("(")
	pattern, flags := p.term(), ""
	for p.accept(",") {
		option := p.take(word, "an option such as ignorecase=true")
		flag, known := searchFlags[option]
		if !known {
			p.fail("unknown option %q of %s: use ignorecase or multiline", option, kind)
		}
		p.expect("=")
		if p.acceptOne("true", "True") != "" {
			flags += flag
		} else if p.acceptOne("false", "False") == "" {
			p.unexpected("true or false")
		}
	}
	p.expect(")")
	found := p.matcher(kind, flags, pattern)
	return comparison{operator: kind, left: subject, right: pattern, compare: func(value, pattern any) bool {
		_, isText := value.(string)
		return isText && found(value, pattern) != negated
	}}
}

// matcher compiles a written pattern now, and one that comes from a path each time it is used.
func (p *parser) matcher(kind, flags string, pattern expression) comparer {
	compile := func(pattern string) (*regexp.Regexp, error) {
		compiled, err := regexp.Compile(flags + pattern)
		if err != nil || kind != "match" {
			return compiled, err
		}
		return regexp.Compile(flags + `\A(?:` + pattern + `)`)
	}
	var fixed *regexp.Regexp
	var prefix string // of every match; it spares most texts the regular expression
	if written, ok := pattern.(literal); ok {
		var err error
		if text, isText := written.value.(string); !isText {
			p.fail("%s needs a pattern in quotes", kind)
		} else if fixed, err = compile(text); err != nil {
			p.fail("%w (patterns are RE2, which has no lookaround or back-references)", err)
		} else if kind == "match" {
			prefix, _ = fixed.LiteralPrefix()
		}
	}
	return func(value, pattern any) bool {
		compiled := fixed
		if source, ok := pattern.(string); ok && compiled == nil && len(source) <= MaxLength {
			compiled, _ = compile(source) // a bad pattern matches nothing
		}
		text, isText := value.(string)
		return isText && compiled != nil && strings.HasPrefix(text, prefix) && compiled.MatchString(text)
	}
}

// selection holds when some item passes or, negated, when some item does not. A lone value is a list of one.
func (p *parser) selection(name string, subject expression, negated bool) expression {
	p.expect("(")
	var attribute []step
	if name == "selectattr" {
		for key := range strings.SplitSeq(p.take(quoted, "an attribute in quotes"), ".") {
			attribute = append(attribute, step{key: key})
		}
		p.expect(",")
	}
	operator := p.take(quoted, "an operator in quotes")
	p.expect(",")
	operand := p.term()
	p.expect(")")
	passes := operators[operator]
	if slices.Contains(searches, operator) {
		passes = p.matcher(operator, "", operand)
	} else if passes == nil {
		p.fail("unknown operator %q in %s", operator, name)
	}
	return comparison{operator: name, left: subject, right: operand, compare: func(value, operand any) bool {
		return slices.ContainsFunc(asList(value), func(item any) bool {
			for _, step := range attribute {
				var found bool
				if item, found = step.from(item); !found {
					return false
				}
			}
			return passes(item, operand) != negated
		})
	}}
}
