package jinja

import (
	"math"
	"math/big"
	"slices"

	"opsmesh/fsm/budget"
)

func (r *run) calculate(operator string, left, right any) any {
	x, leftIsWhole := promoted(left).(*big.Int)
	y, rightIsWhole := promoted(right).(*big.Int)
	switch _, leftIsText := asText(left); {
	case leftIsWhole && rightIsWhole:
		return r.calculateWhole(operator, x, y)
	case isNumber(left) && isNumber(right):
		return r.calculateFloat(operator, float(left), float(right))
	case operator == "+":
		return r.add(left, right)
	case operator == "*" && leftIsWhole:
		return r.times(right, whole(left))
	case operator == "*" && rightIsWhole:
		return r.times(left, whole(right))
	case operator == "%" && leftIsText:
		return r.interpolate(left, right)
	}
	panic(mismatch(operator, left, right))
}

func mismatch(operator string, left, right any) failure {
	return failf("%s does not apply to %s and %s", operator, typeName(left), typeName(right))
}

func (s *sequence) isPlain() bool { return s != nil && (s.kind == kindList || s.family() == kindTuple) }

func (r *run) add(left, right any) any {
	a, leftIsText := asText(left)
	b, rightIsText := asText(right)
	first, _ := left.(*sequence)
	second, _ := right.(*sequence)
	switch {
	case leftIsText && rightIsText && (is[markup](left) || is[markup](right)):
		return markup(r.concat(string(r.escape(left)), string(r.escape(right))))
	case leftIsText && rightIsText:
		return r.concat(a, b)
	case first.isPlain() && second.isPlain() && first.family() == second.family():
		sum := r.sequence(first.family(), slices.Clip(first.items)...)
		sum.items = slices.Clone(sum.items)
		sum.add(r, second.items...)
		return sum
	}
	panic(mismatch("+", left, right))
}

func (r *run) times(value any, count int) any {
	if text, ok := asText(value); ok {
		return like(value, r.repeat(text, count))
	}
	s, _ := value.(*sequence)
	if !s.isPlain() {
		panic(mismatch("*", value, integer(count)))
	}
	count = max(0, min(count, budget.Bytes))
	r.allocate(itemSize * (2 + len(s.items)*count))
	return &sequence{kind: s.family(), items: slices.Repeat(s.items, count)}
}

func byZero() failure { return failf("cannot divide by zero") }

func (r *run) calculateWhole(operator string, x, y *big.Int) any {
	r.spend((x.BitLen() + y.BitLen()) / 16)
	result := new(big.Int)
	switch {
	case operator == "+":
		return r.checked(result.Add(x, y))
	case operator == "-":
		return r.checked(result.Sub(x, y))
	case operator == "*":
		return r.checked(result.Mul(x, y))
	case operator == "**" && y.Sign() < 0:
		return r.power(float(x), float(y))
	case operator == "**":
		if (x.BitLen()-1)*whole(y) > maxBits {
			panic(tooLong())
		}
		return r.checked(result.Exp(x, y, nil))
	case y.Sign() == 0:
		panic(byZero())
	case operator == "/" && x.BitLen() <= 53 && y.BitLen() <= 53:
		return float(x) / float(y)
	case operator == "/":
		r.spend(50 + x.BitLen() + y.BitLen())
		quotient, _ := new(big.Rat).SetFrac(x, y).Float64()
		return finite(quotient)
	}
	// Python rounds a quotient down, where Go rounds it towards zero.
	_, rest := result.QuoRem(x, y, new(big.Int))
	if rest.Sign()*y.Sign() < 0 {
		result.Sub(result, integer(1))
		rest.Add(rest, y)
	}
	if operator == "%" {
		return r.checked(rest)
	}
	return r.checked(result)
}

func (r *run) calculateFloat(operator string, x, y float64) float64 {
	switch {
	case operator == "+":
		return x + y
	case operator == "-":
		return x - y
	case operator == "*":
		return x * y
	case operator == "**":
		return r.power(x, y)
	case y == 0:
		panic(byZero())
	case operator == "/":
		return x / y
	}
	_, high := math.Frexp(x)
	_, low := math.Frexp(y)
	r.spend(max(0, high-low)) // math.Mod takes a turn for each bit between them
	rest := math.Mod(x, y)
	quotient := (x - rest) / y
	if rest != 0 && (rest < 0) != (y < 0) {
		rest, quotient = rest+y, quotient-1
	}
	if operator == "%" {
		return math.Copysign(rest, y)
	}
	if quotient == 0 {
		return math.Copysign(0, x/y)
	}
	floor := math.Floor(quotient)
	if quotient-floor > 0.5 {
		floor++
	}
	return floor
}

// power is rounded correctly, as the C library's nearly always is. math.Pow is often off in the last digit.
func (r *run) power(x, y float64) float64 {
	rough := math.Pow(x, y)
	switch {
	case math.IsInf(x, 0) || math.IsInf(y, 0) || math.IsNaN(x) || math.IsNaN(y):
		return rough
	case x == 0 && y < 0:
		panic(byZero())
	case finite(rough) == 0 || math.Abs(x) == 1:
		return rough
	}
	const precision = 192
	base := big.NewFloat(math.Abs(x)).SetPrec(precision)
	result, factor := big.NewFloat(1).SetPrec(precision), new(big.Float).Copy(base)
	times, fraction := math.Modf(math.Abs(y))
	for ; times > 0; times = math.Floor(times / 2) {
		r.spend(20)
		if math.Mod(times, 2) == 1 {
			result.Mul(result, factor)
		}
		factor.Mul(factor, factor)
	}
	for fraction > 0 {
		r.spend(200)
		base.Sqrt(base)
		fraction *= 2
		if fraction >= 1 {
			result.Mul(result, base)
			fraction--
		}
	}
	if y < 0 {
		result.Quo(big.NewFloat(1), result)
	}
	rounded, _ := result.Float64()
	return math.Copysign(finite(rounded), rough)
}

func (r *run) negate(value any) any {
	if n, ok := promoted(value).(*big.Int); ok {
		return r.checked(new(big.Int).Neg(n))
	}
	return -float(value)
}
