package jinja

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

// unordered is how a number compares with one that is not a number.
const unordered = 2

func compareNumbers(a, b any) int {
	x, aIsWhole := promoted(a).(*big.Int)
	y, bIsWhole := promoted(b).(*big.Int)
	switch {
	case aIsWhole && bIsWhole:
		return x.Cmp(y)
	case (!aIsWhole && math.IsNaN(float(a))) || (!bIsWhole && math.IsNaN(float(b))):
		return unordered
	case aIsWhole:
		return new(big.Float).SetInt(x).Cmp(big.NewFloat(float(b)))
	case bIsWhole:
		return -compareNumbers(b, a)
	}
	return cmp.Compare(float(a), float(b))
}

func isLenient(value any) bool {
	u, _ := value.(undefined)
	return u.lenient
}

func (r *run) equal(a, b any) bool {
	r.descend()
	defer r.ascend()
	if isLenient(a) {
		return isLenient(b)
	}
	usable(a)
	if isLenient(b) {
		return false
	}
	usable(b)
	switch x := a.(type) {
	case bool, *big.Int, float64:
		return isNumber(b) && compareNumbers(a, b) == 0
	case string, markup:
		left, _ := asText(a)
		right, isText := asText(b)
		r.spend(min(len(left), len(right)) / 64)
		return isText && left == right
	case *sequence:
		y, ok := b.(*sequence)
		if ok && x.isSet() && y.isSet() {
			return len(x.items) == len(y.items) && r.subset(x, y)
		}
		return ok && (x == y ||
			(x.family() == y.family() && !x.isView() && slices.EqualFunc(x.items, y.items, r.equal)))
	case *dict:
		y, ok := b.(*dict)
		return ok && (x == y || r.equalDicts(x, y))
	}
	return a == b
}

func (r *run) equalDicts(x, y *dict) bool {
	if x.size() != y.size() {
		return false
	}
	for key, value := range x.all(r) {
		if other, found := y.get(r, key); !found || !r.equal(value, other) {
			return false
		}
	}
	return true
}

func (s *sequence) isSet() bool { return s.kind == kindKeys || s.kind == kindItems }

func (r *run) subset(x, y *sequence) bool {
	return !slices.ContainsFunc(x.items, func(item any) bool { return !r.contains(y, item) })
}

// order gives -1, 0, 1 or unordered.
func (r *run) order(a, b any) int {
	r.descend()
	defer r.ascend()
	left, aIsText := asText(a)
	right, bIsText := asText(b)
	x, _ := a.(*sequence)
	y, _ := b.(*sequence)
	switch {
	case isNumber(a) && isNumber(b):
		return compareNumbers(a, b)
	case aIsText && bIsText:
		r.spend(min(len(left), len(right)) / 64)
		return strings.Compare(left, right)
	case x.isPlain() && y.isPlain() && x.family() == y.family():
		for i := range min(len(x.items), len(y.items)) {
			if !r.equal(x.items[i], y.items[i]) {
				return r.order(x.items[i], y.items[i])
			}
		}
		return cmp.Compare(len(x.items), len(y.items))
	case x != nil && y != nil && x.isSet() && y.isSet():
		if r.subset(x, y) || r.subset(y, x) {
			return cmp.Compare(len(x.items), len(y.items))
		}
		return unordered
	}
	panic(failf("%s and %s cannot be put in order", typeName(a), typeName(b)))
}

func (r *run) compare(operator string, a, b any) bool {
	switch operator {
	case "==":
		return r.equal(a, b)
	case "!=":
		return !r.equal(a, b)
	case "in":
		return r.contains(b, a)
	case "not in":
		return !r.contains(b, a)
	}
	order := r.order(a, b)
	return (order == -1 && operator[0] == '<') || (order == 1 && operator[0] == '>') ||
		(order == 0 && len(operator) == 2)
}

func (r *run) contains(whole, part any) bool {
	switch whole := whole.(type) {
	case string, markup:
		return strings.Contains(r.text(whole), r.text(part))
	case *dict:
		_, found := whole.get(r, part)
		return found
	case *sequence:
		if whole.kind == kindKeys {
			r.hash(part)
		}
	}
	for item := range r.each(whole) {
		if r.equal(item, part) {
			return true
		}
	}
	return false
}
