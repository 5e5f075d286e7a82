package jinja

import "slices"

// maxHeight bounds a chain such as a + b + c, which is evaluated by recursion although it is not written nested.
const maxHeight = 500

type expr struct {
	eval   func(*run) any
	height int
	// constant is the value if that is written out, and otherwise unknown.
	constant any
	// lazy names the filter that gives the value, if that gives a generator.
	lazy string
}

// unknown stands, while a call is checked, for an argument that is not written out.
type unknown struct{}

func (r *run) eval(e *expr) any {
	r.spend(2)
	return e.eval(r)
}

func constant(value any) *expr { return &expr{eval: func(*run) any { return value }, constant: value} }

func derived(eval func(*run) any, from ...*expr) *expr {
	e := &expr{eval: eval, constant: unknown{}}
	for _, part := range from {
		e.height = max(e.height, part.height+1)
	}
	if e.height > maxHeight {
		panic(failf("it has more than %d operations in a row", maxHeight))
	}
	return e
}

// tuple reads an expression, or several with commas and no parentheses.
func (p *parser) tuple(item func() *expr) *expr {
	items := []*expr{item()}
	if !p.sees(0, ",") {
		return items[0]
	}
	for p.accept(",") && !p.sees(0, "}}", "%}", ")") {
		items = append(items, item())
	}
	return collection(kindTuple, items)
}

func collection(kind string, items []*expr) *expr {
	return derived(func(r *run) any { return r.sequence(kind, mapped(items, r.eval)...) }, items...)
}

func (p *parser) conditional() *expr {
	defer p.deeper()()
	value := p.or()
	for p.accept("if") {
		chosen, test := value, p.or()
		otherwise := constant(undefined{hint: "an if is false, and has no else", lenient: true})
		if p.accept("else") {
			otherwise = p.conditional()
		}
		value = derived(func(r *run) any {
			return r.eval(pick(r.holds(test), chosen, otherwise))
		}, chosen, test, otherwise)
	}
	return value
}

func (p *parser) or() *expr  { return p.logic("or", p.and) }
func (p *parser) and() *expr { return p.logic("and", p.not) }

func (p *parser) logic(operator string, operand func() *expr) *expr {
	value := operand()
	for p.accept(operator) {
		left, right := value, operand()
		value = derived(func(r *run) any {
			if first := r.eval(left); r.truth(first) == (operator == "or") {
				return first
			}
			return r.eval(right)
		}, left, right)
	}
	return value
}

func (p *parser) not() *expr {
	if !p.accept("not") {
		return p.comparison()
	}
	defer p.deeper()()
	return negation(p.not())
}

func negation(inner *expr) *expr {
	return derived(func(r *run) any { return !r.truth(r.eval(inner)) }, inner)
}

func (p *parser) comparison() *expr {
	operands := []*expr{p.sum()}
	var operators []string
	for p.sees(0, "==", "!=", "<", "<=", ">", ">=", "in") || (p.sees(0, "not") && p.sees(1, "in")) {
		operator := p.next().text
		if operator == "not" {
			operator += " " + p.next().text
		}
		operators, operands = append(operators, operator), append(operands, p.sum())
	}
	if operators == nil {
		return operands[0]
	}
	return derived(func(r *run) any {
		left := r.eval(operands[0])
		for i, operator := range operators {
			right := r.eval(operands[i+1])
			if !r.compare(operator, left, right) {
				return false
			}
			left = right
		}
		return true
	}, operands...)
}

func (p *parser) sum() *expr     { return p.arithmetic(p.concatenation, "+", "-") }
func (p *parser) product() *expr { return p.arithmetic(p.power, "*", "/", "//", "%") }

// power goes from left to right, and binds less tightly than a sign. Both differ from Python.
func (p *parser) power() *expr { return p.arithmetic(p.filtered, "**") }

func (p *parser) arithmetic(operand func() *expr, operators ...string) *expr {
	value := operand()
	for p.sees(0, operators...) {
		left, operator, right := value, p.next().text, operand()
		value = derived(func(r *run) any { return r.calculate(operator, r.eval(left), r.eval(right)) }, left, right)
	}
	return value
}

func (p *parser) concatenation() *expr {
	parts := []*expr{p.product()}
	for p.accept("~") {
		parts = append(parts, p.product())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return derived(func(r *run) any { return r.concat(mapped(mapped(parts, r.eval), r.str)...) }, parts...)
}

func (p *parser) filtered() *expr {
	for value := p.signed(); ; {
		switch {
		case p.accept("|"):
			value = p.filter(value)
		case p.accept("is"):
			value = p.test(value)
		default:
			return value
		}
	}
}

func (p *parser) signed() *expr {
	if !p.sees(0, "-", "+") {
		return p.postfix()
	}
	defer p.deeper()()
	sign, inner := p.next().text, p.signed()
	return derived(func(r *run) any {
		negative := r.negate(r.eval(inner))
		if sign == "+" {
			return r.negate(negative)
		}
		return negative
	}, inner)
}

func (p *parser) postfix() *expr {
	for value := p.primary(); ; {
		switch {
		case p.accept("."):
			value = p.member(value)
		case p.accept("["):
			value = p.subscript(value)
			p.expect("]")
		case p.sees(0, "("):
			panic(failf("only a function or a method can be called"))
		default:
			return value
		}
	}
}

// internals are attributes that Python's values have and ours do not.
var internals = []string{"__class__", "__doc__", "__dict__", "__len__", "__init__", "__globals__"}

func (p *parser) member(of *expr) *expr {
	if t := p.peek(); t.kind == tokenConstant && isNumber(t.value) {
		return indexed(of, constant(p.next().value))
	}
	switch name := p.name(); {
	case p.sees(0, "("):
		return p.method(of, name)
	case slices.Contains(dictAttributes, name):
		panic(failf("Jinja reads .%s as a method: write ['%[1]s'] for the field, or .%[1]s() to call it", name))
	case slices.Contains(internals, name):
		panic(failf("the attribute %s is not supported", name))
	default:
		return derived(func(r *run) any { return r.attribute(r.eval(of), name) }, of)
	}
}

func indexed(of, key *expr) *expr {
	return derived(func(r *run) any { return r.item(r.eval(of), r.eval(key)) }, of, key)
}

func (p *parser) subscript(of *expr) *expr {
	bound := func() *expr {
		if p.sees(0, ":", "]") {
			return constant(nil)
		}
		return p.conditional()
	}
	if p.sees(0, "]") {
		panic(p.unexpected("a key"))
	}
	start := bound()
	if !p.accept(":") {
		return indexed(of, start)
	}
	stop, step := bound(), constant(nil)
	if p.accept(":") {
		step = bound()
	}
	return derived(func(r *run) any {
		return r.slice(r.eval(of), r.eval(start), r.eval(stop), r.eval(step))
	}, of, start, stop, step)
}
