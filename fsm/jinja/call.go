package jinja

import (
	"slices"
	"strings"

	"opsmesh/fsm/pattern"
)

// function is a filter, a test, a method or a global function.
type function struct {
	// params names the parameters. One that ends in ? is optional, and those after a lone / can be given only by
	// name. * takes all further arguments, and ** all further names.
	params string
	do     func(c *call, subject any) any
	// check refuses, when the template is compiled, arguments that are written out and not supported.
	check func(c *call, subject any)
	// applies is the table in which the first further argument names a function. That one takes the rest.
	applies *table

	lazy      bool // it gives a generator
	needsList bool // it takes none
}

func takes(params string, do func(c *call, subject any) any) *function {
	return &function{params: params, do: do}
}

func (f *function) checking(check func(c *call, subject any)) *function {
	f.check = check
	return f
}

// table holds the filters or the tests.
type table struct {
	what           string
	jinja, ansible map[string]*function
}

// find prefers Jinja's own for a short name, and Ansible's for a full one.
func (t *table) find(name string) *function {
	short, first, second := name, t.jinja, t.ansible
	for _, collection := range []string{"ansible.builtin.", "ansible.legacy."} {
		if rest, found := strings.CutPrefix(name, collection); found {
			short, first, second = rest, t.ansible, t.jinja
		}
	}
	f := pick(first[short] != nil, first[short], second[short])
	if f == nil {
		panic(failf("the %s %.80q is not supported", t.what, name))
	}
	return f
}

// arguments are as they were written. The names belong to the last of the values.
type arguments struct {
	values []*expr
	names  []string
}

// absent stands for an optional argument that is not given.
type absent struct{}

// invocation is a function with its arguments put in their places.
type invocation struct {
	*function
	declared, further []*expr
	named             arguments
	inner             *invocation
}

func (a arguments) bind(name string, f *function, subject any) *invocation {
	params := strings.Fields(f.params)
	in, positional := &invocation{function: f}, a.values[:len(a.values)-len(a.names)]
	in.named = arguments{values: slices.Clone(a.values[len(positional):]), names: slices.Clone(a.names)}
	byName := false
	for _, param := range params {
		bare := strings.TrimSuffix(param, "?")
		switch i := slices.Index(in.named.names, bare); {
		case param == "/" || param == "**":
			byName = true
		case param == "*":
			in.further, positional = positional, nil
			if f.applies != nil && len(in.further) > 0 {
				in.bindInner(name)
			}
		case len(positional) > 0 && !byName:
			in.declared, positional = append(in.declared, positional[0]), positional[1:]
		case i >= 0:
			in.declared = append(in.declared, in.named.values[i])
			in.named = arguments{slices.Delete(in.named.values, i, i+1), slices.Delete(in.named.names, i, i+1)}
		case bare == param:
			panic(failf("%s needs the argument %s", name, param))
		default:
			in.declared = append(in.declared, constant(absent{}))
		}
	}
	switch {
	case len(positional) > 0:
		panic(failf("%s has too many arguments%s", name, pick(byName, ": give its options by name", "")))
	case len(in.named.names) > 0 && !slices.Contains(params, "**"):
		panic(failf("%s does not take the argument %.40s here", name, in.named.names[0]))
	}
	if f.check != nil {
		written := in.call(nil, func(e *expr) any { return e.constant })
		if in.inner != nil {
			written.inner = func(any) any { return unknown{} }
		}
		f.check(written, subject)
	}
	return in
}

func (in *invocation) bindInner(outer string) {
	name, written := in.further[0].constant.(string)
	if !written {
		panic(failf("%s needs the name of a %s in quotes", outer, in.applies.what))
	}
	given := arguments{values: slices.Concat(in.further[1:], in.named.values), names: in.named.names}
	in.inner, in.further, in.named = given.bind(name, in.applies.find(name), unknown{}), nil, arguments{}
}

func (a arguments) apply(name string, f *function, subject *expr) *expr {
	in := a.bind(name, f, subject.constant)
	return derived(func(r *run) any {
		value := r.eval(subject)
		return in.prepare(r)(value)
	}, append(a.values, subject)...)
}

// call is the values of an invocation's arguments.
type call struct {
	*run
	args, further []any
	names         []string
	named         []any
	inner         func(subject any) any
	compiled      *pattern.Pattern
}

func (in *invocation) call(r *run, value func(*expr) any) *call {
	return &call{
		run: r, args: mapped(in.declared, value), further: mapped(in.further, value),
		names: in.named.names, named: mapped(in.named.values, value),
	}
}

// prepare evaluates the arguments.
func (in *invocation) prepare(r *run) func(subject any) any {
	c := in.call(r, r.eval)
	if in.inner != nil {
		c.inner = in.inner.prepare(r)
	}
	return func(subject any) any {
		r.spend(8 + len(c.further) + len(c.named))
		return in.do(c, subject)
	}
}

// or gives an argument, or else a default.
func (c *call) or(i int, otherwise any) any { return pick(is[absent](c.args[i]), otherwise, c.args[i]) }

func (c *call) flag(i int) bool { return c.truth(c.or(i, false)) }

// count gives a whole argument, for which none is as good as absent.
func (c *call) count(i, otherwise int) int {
	if c.or(i, nil) == nil {
		return otherwise
	}
	return whole(c.args[i])
}

// keywords gives the further arguments with names.
func (c *call) keywords(into *dict) *dict {
	for i, name := range c.names {
		into.set(c.run, name, c.named[i])
	}
	return into
}

// only checks that an argument, if it is given, is written out as one of the choices.
func only(i int, what string, choices ...string) func(*call, any) {
	return func(c *call, _ any) {
		if written, _ := c.or(i, choices[0]).(string); !slices.Contains(choices, written) {
			panic(failf("%s must be written out as %s", what, strings.Join(choices, " or ")))
		}
	}
}
