package jinja

import (
	"slices"
	"strings"
)

var keywordConstants = map[string]any{
	"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil,
}

func (p *parser) primary() *expr {
	switch t := p.peek(); {
	case t.kind == tokenName:
		return p.named(p.name())
	case is[string](t.value):
		var text strings.Builder
		for is[string](p.peek().value) {
			text.WriteString(p.next().value.(string))
		}
		return constant(text.String())
	case t.kind == tokenConstant:
		return constant(p.next().value)
	case p.accept("("):
		if p.accept(")") {
			return collection(kindTuple, nil)
		}
		inner := p.tuple(p.conditional)
		p.expect(")")
		return inner
	case p.accept("["):
		var items []*expr
		p.separated("]", func() { items = append(items, p.conditional()) })
		return collection(kindList, items)
	case p.accept("{"):
		return p.dict()
	}
	panic(p.unexpected("a value"))
}

func (p *parser) named(name string) *expr {
	if value, isKeyword := keywordConstants[name]; isKeyword {
		return constant(value)
	}
	if !p.sees(0, "(") {
		return derived(func(r *run) any {
			r.spend(len(name) / 8)
			return r.lookup(name)
		})
	}
	if functions[name] == nil {
		panic(failf("the function %.40q is not supported", name))
	}
	return p.arguments().apply(name, functions[name], constant(nil))
}

func (p *parser) dict() *expr {
	var parts []*expr
	p.separated("}", func() {
		key := p.conditional()
		p.expect(":")
		parts = append(parts, key, p.conditional())
	})
	return derived(func(r *run) any {
		d := r.dict()
		for pair := range slices.Chunk(parts, 2) {
			d.set(r, r.eval(pair[0]), r.eval(pair[1]))
		}
		return d
	}, parts...)
}

func (p *parser) dottedName() string {
	parts := []string{p.name()}
	for p.accept(".") {
		parts = append(parts, p.name())
	}
	return strings.Join(parts, ".")
}

func (p *parser) arguments() (a arguments) {
	if !p.accept("(") {
		return a
	}
	p.separated(")", func() {
		switch {
		case p.sees(0, "*", "**"):
			panic(failf("arguments with * or ** are not supported"))
		case p.sees(1, "="):
			name := p.name()
			p.next()
			if slices.Contains(a.names, name) {
				panic(failf("%.40s is given twice", name))
			}
			a.names = append(a.names, name)
		case a.names != nil:
			panic(failf("an argument without a name follows one with a name"))
		}
		a.values = append(a.values, p.conditional())
	})
	return a
}

func (p *parser) filter(subject *expr) *expr {
	name := p.dottedName()
	f := filters.find(name)
	if f.needsList && subject.lazy != "" {
		panic(failf("%s gives a generator, which %s does not take: put | list between them", subject.lazy, name))
	}
	applied := p.arguments().apply(name, f, subject)
	applied.lazy = pick(f.lazy, name, "")
	return applied
}

func (p *parser) test(subject *expr) *expr {
	negated, name := p.accept("not"), p.dottedName()
	var given arguments
	switch kind := p.peek().kind; {
	case p.sees(0, "("):
		given = p.arguments()
	case p.sees(0, "is"):
		panic(failf("tests cannot be chained with is"))
	case (kind == tokenName || kind == tokenConstant || p.sees(0, "[", "{")) && !p.sees(0, "else", "or", "and"):
		given.values = []*expr{p.postfix()}
	}
	applied := given.apply(name, tests.find(name), subject)
	if negated {
		return negation(applied)
	}
	return applied
}

// method is chosen by the value's type once that is known, but must fit some type now.
func (p *parser) method(of *expr, name string) *expr {
	given, refusal := p.arguments(), error(failf("the method %.40q is not supported", name))
	byType := map[string]*invocation{}
	for _, owner := range []string{"str", kindList, kindTuple, "dict", "LoopContext"} {
		if f := methods[owner][name]; f != nil {
			if err := attempt(func() { byType[owner] = given.bind(name, f, of.constant) }); err != nil {
				refusal = err
			}
		}
	}
	if len(byType) == 0 {
		panic(failure{refusal})
	}
	return derived(func(r *run) any {
		subject := r.eval(of)
		chosen := byType[typeName(subject)]
		if chosen == nil {
			panic(failf("%s has no such method as %s", typeName(subject), name))
		}
		return chosen.prepare(r)(subject)
	}, append(given.values, of)...)
}
