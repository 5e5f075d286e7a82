package jinja

import (
	"maps"
	"math"
	"math/big"
	"strings"

	"opsmesh/fsm/pattern"
)

var filters, tests = &table{what: "filter"}, &table{what: "test"}

// The tables are filled here because map and select refer back to them.
func init() {
	filters.jinja = merged(valueFilters, textFilters, listFilters, rulebookFilters)
	filters.ansible = merged(ansibleFilters, encodingFilters, regexFilters)
	tests.jinja, tests.ansible = jinjaTests(), ansibleTests
}

func merged(tables ...map[string]*function) map[string]*function {
	all := map[string]*function{}
	for _, t := range tables {
		maps.Copy(all, t)
	}
	return all
}

var (
	defaultFilter = takes("default_value? boolean?", func(c *call, value any) any {
		return pick(is[undefined](value) || (c.flag(1) && !c.truth(value)), c.or(0, ""), value)
	})
	escapeFilter = takes("", func(c *call, value any) any { return c.escape(value) })
)

var valueFilters = map[string]*function{
	"default": defaultFilter, "d": defaultFilter,
	"escape": escapeFilter, "e": escapeFilter,
	"forceescape": takes("", func(c *call, value any) any { return c.escape(c.str(value)) }),
	"safe":        takes("", func(c *call, value any) any { return markup(c.str(value)) }),
	"tojson":      {params: "indent?", do: toSafeJSON, needsList: true},
	"int":         takes("default? base?", toInteger),
	"float": takes("default?", func(c *call, value any) any {
		number, ok := c.toFloat(value)
		return pick[any](ok, number, c.or(0, 0.0))
	}),
	"abs": takes("", func(c *call, value any) any {
		if n, ok := promoted(value).(*big.Int); ok {
			return c.checked(new(big.Int).Abs(n))
		}
		return math.Abs(float(value))
	}),
	"round": takes("precision? method?",
		roundFilter).checking(only(1, "round's method", "common", "ceil", "floor")),
	"filesizeformat": takes("binary?", fileSize),
}

func toInteger(c *call, value any) any {
	if n, ok := promoted(value).(*big.Int); ok {
		return n
	}
	base := c.or(1, integer(10))
	if text, isText := asText(value); isText && is[*big.Int](base) {
		c.spend(len(text))
		if n, ok := parseInteger(plainDigits(text), whole(base)); ok {
			return c.checked(n)
		}
	}
	if number, ok := c.toFloat(value); ok && !math.IsNaN(number) {
		return c.checked(truncate(number))
	}
	return c.or(0, integer(0))
}

func roundFilter(c *call, value any) any {
	precision, how := c.or(0, integer(0)), c.or(1, "common")
	if how == "common" && precision == nil {
		return toInteger(&call{run: c.run, args: []any{absent{}, absent{}}}, c.round(value, 0))
	} else if how == "common" {
		return c.round(value, whole(precision))
	}
	scale := c.calculate("**", integer(10), precision)
	scaled := c.calculate("*", value, scale)
	if !is[*big.Int](scaled) {
		scaled = truncate(pick(how == "ceil", math.Ceil, math.Floor)(float(scaled)))
	}
	return c.calculate("/", scaled, scale)
}

func fileSize(c *call, value any) any {
	bytes, ok := c.toFloat(value)
	base := pick(c.flag(0), 1024.0, 1000.0)
	switch {
	case !ok:
		panic(wrong("a number", value))
	case bytes == 1:
		return "1 Byte"
	case bytes < base:
		return c.str(truncate(bytes)) + " Bytes"
	}
	prefixes := pick(c.flag(0), "KMGTPEZY", "kMGTPEZY")
	for i := 0; ; i++ {
		if unit := c.power(base, float64(i+2)); bytes < unit || i == len(prefixes)-1 {
			return c.interpolate("%.1f %s", c.tuple(base*bytes/unit, prefixes[i:i+1]+pick(c.flag(0), "iB", "B")))
		}
	}
}

// printing makes a filter that takes any value as the text that it prints as.
func printing(params string, do func(c *call, text string) string) *function {
	return takes(params, func(c *call, value any) any { return like(value, do(c, c.str(value))) })
}

var textFilters = map[string]*function{
	"string":     printing("", func(_ *call, text string) string { return text }),
	"upper":      printing("", (*call).upper),
	"lower":      printing("", (*call).lower),
	"capitalize": printing("", (*call).capitalize),
	"trim": printing("chars?", func(c *call, text string) string {
		return c.strip(text, c.or(0, nil), strings.TrimFunc)
	}),
	"center": printing("width?", func(c *call, text string) string {
		return c.center(text, whole(c.or(0, integer(80))), " ")
	}),
	"title":     takes("", title),
	"indent":    takes("width? first? blank?", indent),
	"truncate":  takes("length? killwords? end? leeway?", shorten),
	"urlencode": takes("", urlEncode),
	"replace": takes("old new count?", func(c *call, value any) any {
		return c.replace(c.str(value), c.str(c.args[0]), c.str(c.args[1]), c.count(2, -1))
	}),
	"wordcount": takes("", func(c *call, value any) any {
		count := 0
		c.words(c.str(value), pattern.IsWord, func(string) string { count++; return "" })
		return integer(count)
	}),
	"format": takes("* **", func(c *call, value any) any {
		template := like(value, c.str(value))
		if len(c.names) == 0 {
			return c.interpolate(template, c.tuple(c.further...))
		}
		return c.interpolate(template, c.keywords(c.dict()))
	}).checking(func(c *call, _ any) {
		if len(c.names) > 0 && len(c.further) > 0 {
			panic(failf("format takes values with names or without, not both"))
		}
	}),
}

func title(c *call, value any) any {
	inWord := func(char rune) bool { return !pattern.IsSpace(char) && !strings.ContainsRune("-({[<", char) }
	return c.words(c.str(value), inWord, func(word string) string {
		first, rest := cutFirst(word)
		return c.upper(first) + c.lower(rest)
	})
}

func indent(c *call, value any) any {
	margin, b := c.indentation(c.or(0, integer(4))), builder{run: c.run}
	for i, line := range c.lines(c.concat(c.text(value), "\n"), false) {
		indented := pick(i == 0, c.flag(1), line != "" || c.flag(2))
		b.add(pick(i > 0, "\n", ""), pick(indented, margin, ""), line)
	}
	return like(value, b.String())
}

func shorten(c *call, value any) any {
	length, end, leeway := whole(c.or(0, integer(255))), c.text(c.or(2, "...")), c.count(3, 5)
	if length < c.length(end) || leeway < 0 {
		panic(failf("truncate needs a length that holds its end, and no negative leeway"))
	}
	if c.length(value) <= length+leeway {
		return value
	}
	kept := string(c.runes(c.text(value))[:length-c.length(end)])
	if space := strings.LastIndex(kept, " "); !c.flag(1) && space >= 0 {
		kept = kept[:space]
	}
	return c.add(like(value, kept), end)
}
