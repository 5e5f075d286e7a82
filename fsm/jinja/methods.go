package jinja

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"opsmesh/fsm/pattern"
)

// methods are by the name of their type.
var methods = map[string]map[string]*function{
	"str":     textMethods,
	kindTuple: {"count": countItems, "index": indexOfItem},
	kindList: {
		"count": countItems, "index": indexOfItem,
		"copy":   takes("", func(c *call, list any) any { return c.list(c.items(list)...) }),
		"append": changing("item", func(c *call, s *sequence) any { s.add(c.run, c.args[0]); return nil }),
		"extend": changing("items", func(c *call, s *sequence) any { s.add(c.run, c.items(c.args[0])...); return nil }),
		"pop":    changing("index?", popItem),
	},
	"dict": {
		"keys": view(kindKeys), "values": view(kindValues), "items": view(kindItems),
		"copy": takes("", func(c *call, d any) any { return c.dict().update(c.run, d) }),
		"get": takes("key default?", func(c *call, d any) any {
			value, found := c.mapping(d).get(c.run, c.args[0])
			return pick(found, value, c.or(1, nil))
		}),
		"update": changing("*other? **", func(c *call, d *dict) any { c.fill(d); return nil }),
		"pop":    changing("key default?", popKey),
	},
	"LoopContext": {"cycle": takes("first *", func(c *call, state any) any {
		return slices.Concat(c.args, c.further)[(state.(*loop).done-1)%(1+len(c.further))]
	})},
}

// functions can be called by their name alone. A parameter whose name starts with * cannot be given by name.
var functions = map[string]*function{
	"range":     takes("start stop? step?", makeRange),
	"dict":      takes("*other? **", func(c *call, _ any) any { return c.fill(c.dict()) }),
	"namespace": takes("*other? **", func(c *call, _ any) any { return namespace{c.fill(c.dict())} }),
}

func (c *call) fill(d *dict) *dict { return c.keywords(d.update(c.run, c.or(0, ""))) }

func makeRange(c *call, _ any) any {
	start, stop, step := c.args[0], c.args[1], c.or(2, integer(1))
	if is[absent](stop) {
		start, stop = integer(0), start
	}
	direction := max(-1, min(whole(step), 1))
	_, _ = whole(start), whole(stop)
	if direction == 0 {
		panic(failf("the step of a range cannot be zero"))
	}
	numbers := c.sequence(kindRange)
	numbers.label = fmt.Sprintf("range(%s, %s%s)", c.str(promoted(start)), c.str(promoted(stop)),
		pick(whole(step) == 1, "", ", "+c.str(step)))
	for n := promoted(start); compareNumbers(stop, n) == direction; n = c.calculate("+", n, step) {
		numbers.add(c.run, n)
	}
	return numbers
}

// changing makes a method that changes a list or a map. Only the template at hand sees the change.
func changing[T any](params string, do func(*call, T) any) *function {
	return takes(params, func(c *call, subject any) any {
		c.mutated = true
		return do(c, subject.(T))
	})
}

func view(kind string) *function {
	return takes("", func(c *call, d any) any { return c.mapping(d).view(c.run, kind) })
}

func popItem(c *call, s *sequence) any {
	index := c.count(0, -1)
	item, found := at(s.items, index)
	if !found {
		panic(failf("the list has no item %d to pop", index))
	}
	index = (index + len(s.items)) % len(s.items)
	c.spend((len(s.items) - index) / 8)
	s.items = slices.Delete(s.items, index, index+1)
	return item
}

func popKey(c *call, d *dict) any {
	value, found := d.get(c.run, c.args[0])
	if !found && is[absent](c.args[1]) {
		panic(undefined{name: c.args[0]}.failure())
	}
	d.remove(c.run, c.args[0])
	return pick(found, value, c.args[1])
}

var countItems = takes("item", func(c *call, items any) any {
	others := func(item any) bool { return !c.equal(item, c.args[0]) }
	return integer(len(slices.DeleteFunc(c.items(items), others)))
})

var indexOfItem = takes("item", func(c *call, items any) any {
	return found(slices.IndexFunc(c.items(items), func(item any) bool { return c.equal(item, c.args[0]) }))
})

func found(index int) *big.Int {
	if index < 0 {
		panic(failf("index finds nothing"))
	}
	return integer(index)
}

// onText makes a function whose subject must be text.
func onText[T any](params string, do func(c *call, text string) T) *function {
	return takes(params, func(c *call, subject any) any { return do(c, c.text(subject)) })
}

var splitText = onText("sep? maxsplit?", func(c *call, text string) any {
	return c.split(text, c.or(0, nil), c.count(1, -1))
})

var textMethods = map[string]*function{
	"upper":      onText("", (*call).upper),
	"lower":      onText("", (*call).lower),
	"capitalize": onText("", (*call).capitalize),
	"title":      onText("", func(c *call, text string) string { return c.words(text, isCased, c.capitalize) }),
	"strip":      stripping(strings.TrimFunc),
	"lstrip":     stripping(strings.TrimLeftFunc),
	"rstrip":     stripping(strings.TrimRightFunc),
	"split":      splitText,
	"rsplit": onText("sep? maxsplit?", func(c *call, text string) any {
		return c.splitFromRight(text, c.or(0, nil), c.count(1, -1))
	}),
	"splitlines": onText("keepends?", func(c *call, text string) any {
		return c.texts(c.lines(text, c.count(0, 0) != 0))
	}),
	"partition":  partitioning(strings.Index, false),
	"rpartition": partitioning(strings.LastIndex, true),
	"join":       onText("items", func(c *call, text string) string { return c.join(c.args[0], text, c.text) }),
	"replace": onText("old new count?", func(c *call, text string) string {
		return c.replace(text, c.text(c.args[0]), c.text(c.args[1]), whole(c.or(2, integer(-1))))
	}),
	"format":     onText("* **", (*call).format).checking(checkFormat),
	"startswith": affixed(strings.HasPrefix),
	"endswith":   affixed(strings.HasSuffix),
	"removeprefix": onText("prefix", func(c *call, text string) string {
		return strings.TrimPrefix(text, c.text(c.args[0]))
	}),
	"removesuffix": onText("suffix", func(c *call, text string) string {
		return strings.TrimSuffix(text, c.text(c.args[0]))
	}),
	"count": onText("sub", func(c *call, text string) any {
		return integer(strings.Count(text, c.text(c.args[0])))
	}),
	"find":   finding(strings.Index, integer),
	"rfind":  finding(strings.LastIndex, integer),
	"index":  finding(strings.Index, found),
	"rindex": finding(strings.LastIndex, found),
	"ljust": padding(func(r *run, text string, width int, fill string) string {
		return r.pad(text, '<', width, fill)
	}),
	"rjust": padding(func(r *run, text string, width int, fill string) string {
		return r.pad(text, '>', width, fill)
	}),
	"center":    padding((*run).center),
	"zfill":     onText("width", zeroFill),
	"islower":   onText("", func(c *call, text string) bool { return c.allCased(text, isLower) }),
	"isupper":   onText("", func(c *call, text string) bool { return c.allCased(text, isUpper) }),
	"isalpha":   consisting(unicode.IsLetter),
	"isalnum":   consisting(func(char rune) bool { return char != '_' && pattern.IsWord(char) }),
	"isdecimal": consisting(unicode.IsDigit),
	"isdigit":   consisting(isDigit),
	"isspace":   consisting(pattern.IsSpace),
}

// otherDigits are the first and last of each run of those, such as ² and ①, that are digits but not decimal.
var otherDigits = []rune{
	0xb2, 0xb3, 0xb9, 0xb9, 0x1369, 0x1371, 0x19da, 0x19da, 0x2070, 0x2070, 0x2074, 0x2079, 0x2080, 0x2089,
	0x2460, 0x2468, 0x2474, 0x247c, 0x2488, 0x2490, 0x24ea, 0x24ea, 0x24f5, 0x24fd, 0x24ff, 0x24ff, 0x2776, 0x277e,
	0x2780, 0x2788, 0x278a, 0x2792, 0x10a40, 0x10a43, 0x10e60, 0x10e68, 0x11052, 0x1105a, 0x1f100, 0x1f10a,
}

func isDigit(char rune) bool {
	i, atEnd := slices.BinarySearch(otherDigits, char)
	return unicode.IsDigit(char) || atEnd || i%2 == 1
}

func stripping(trim func(string, func(rune) bool) string) *function {
	return onText("chars?", func(c *call, text string) string { return c.strip(text, c.or(0, nil), trim) })
}

func partitioning(index func(text, mark string) int, fromRight bool) *function {
	return onText("sep", func(c *call, text string) any {
		mark := c.text(c.args[0])
		if mark == "" {
			panic(failf("the separator is empty"))
		}
		if i := index(text, mark); i >= 0 {
			return c.tuple(text[:i], mark, text[i+len(mark):])
		}
		return c.tuple(pick(fromRight, "", text), "", pick(fromRight, text, ""))
	})
}

func affixed(has func(text, affix string) bool) *function {
	return onText("affix", func(c *call, text string) bool {
		choices := c.args[:1]
		if s, ok := c.args[0].(*sequence); ok && s.family() == kindTuple {
			choices = s.items
		}
		return slices.ContainsFunc(choices, func(affix any) bool { return has(text, c.text(affix)) })
	})
}

func finding(index func(text, part string) int, result func(int) *big.Int) *function {
	return onText("sub", func(c *call, text string) any {
		i := index(text, c.text(c.args[0]))
		return result(pick(i < 0, i, utf8.RuneCountInString(text[:max(0, i)])))
	})
}

func padding(pad func(r *run, text string, width int, fill string) string) *function {
	return onText("width fillchar?", func(c *call, text string) string {
		fill := c.text(c.or(1, " "))
		if c.length(fill) != 1 {
			panic(failf("the fill must be one character"))
		}
		return pad(c.run, text, whole(c.args[0]), fill)
	})
}

func zeroFill(c *call, text string) string {
	sign := pick(strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+"), 1, 0)
	return text[:sign] + c.pad(text[sign:], '>', whole(c.args[0])-sign, "0")
}

func consisting(of func(rune) bool) *function {
	return onText("", func(c *call, text string) bool {
		c.spend(len(text))
		return text != "" && strings.TrimLeftFunc(text, of) == ""
	})
}
