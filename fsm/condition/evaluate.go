package condition

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

type expression interface {
	// evaluate gives the value, and false if there is none.
	evaluate(scope map[string]any) (any, bool)
}

func holds(e expression, scope map[string]any) bool {
	value, _ := e.evaluate(scope)
	truth, _ := value.(bool)
	return truth
}

type literal struct {
	value any
	bare  bool // a word without quotes
}

func (l literal) evaluate(map[string]any) (any, bool) { return l.value, true }

type logic struct {
	and         bool
	left, right expression
}

func (l logic) evaluate(scope map[string]any) (any, bool) {
	if holds(l.left, scope) != l.and {
		return !l.and, true
	}
	return holds(l.right, scope), true
}

type negation struct{ inner expression }

func (n negation) evaluate(scope map[string]any) (any, bool) { return !holds(n.inner, scope), true }

type defined struct {
	subject expression
	negated bool
}

func (d defined) evaluate(scope map[string]any) (any, bool) {
	_, found := d.subject.evaluate(scope)
	return found != d.negated, true
}

type comparer func(left, right any) bool

type comparison struct {
	operator    string
	compare     comparer
	left, right expression
}

func (c comparison) evaluate(scope map[string]any) (any, bool) {
	left, found := c.left.evaluate(scope)
	if !found {
		return false, true
	}
	right, found := c.right.evaluate(scope)
	return found && c.compare(left, right), true
}

type sum struct {
	subtract    bool
	left, right expression
}

func (s sum) evaluate(scope map[string]any) (any, bool) {
	left, _ := s.left.evaluate(scope)
	right, _ := s.right.evaluate(scope)
	a, aIsNumber := left.(json.Number)
	b, bIsNumber := right.(json.Number)
	if !aIsNumber || !bIsNumber {
		return nil, false
	}
	if x, y := whole(a), whole(b); x != nil && y != nil {
		if s.subtract {
			y.Neg(y)
		}
		return json.Number(x.Add(x, y).String()), true
	}
	x, y := approximate(a), approximate(b)
	if s.subtract {
		y = -y
	}
	return json.Number(strconv.FormatFloat(x+y, 'g', -1, 64)), true
}

var operators = map[string]comparer{
	"==":           equal,
	"!=":           func(a, b any) bool { return !equal(a, b) },
	"<":            ordered(-1),
	"<=":           ordered(-1, 0),
	">":            ordered(1),
	">=":           ordered(1, 0),
	"in":           func(item, list any) bool { return contains(list, item) },
	"not in":       func(item, list any) bool { return !contains(list, item) },
	"contains":     contains,
	"not contains": func(list, item any) bool { return !contains(list, item) },
}

func equal(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, ok := b.(json.Number)
		return ok && compareNumbers(a, b) == 0
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	}
	return a == b
}

// ordered holds for two numbers, or two texts, that compare as one of the outcomes.
func ordered(outcomes ...int) comparer {
	return func(a, b any) bool {
		switch a := a.(type) {
		case json.Number:
			b, ok := b.(json.Number)
			return ok && slices.Contains(outcomes, compareNumbers(a, b))
		case string:
			b, ok := b.(string)
			return ok && slices.Contains(outcomes, strings.Compare(a, b))
		}
		return false
	}
}

func contains(list, item any) bool {
	return slices.ContainsFunc(asList(list), func(member any) bool { return equal(member, item) })
}

func asList(value any) []any {
	if items, ok := value.([]any); ok {
		return items
	}
	return []any{value}
}

// compareNumbers tells apart whole numbers that a float cannot.
func compareNumbers(a, b json.Number) int {
	if natural(a) && natural(b) {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	}
	if order := cmp.Compare(approximate(a), approximate(b)); order != 0 {
		return order
	}
	if x, y := whole(a), whole(b); x != nil && y != nil {
		return x.Cmp(y)
	}
	return 0
}

// natural recognises the commonest numbers, which compare without being parsed.
func natural(n json.Number) bool {
	for i := range len(n) {
		if n[i] < '0' || n[i] > '9' {
			return false
		}
	}
	return len(n) == 1 || !strings.HasPrefix(string(n), "0")
}

func approximate(n json.Number) float64 {
	value, _ := n.Float64() // out of range gives an infinity, which still orders
	return value
}

// maxDigits keeps an event from buying quadratic work with an endless number.
const maxDigits = 100

// whole returns nil for any other number.
func whole(n json.Number) *big.Int {
	if len(n) > maxDigits {
		return nil
	}
	value, _ := new(big.Int).SetString(string(n), 10)
	return value
}
