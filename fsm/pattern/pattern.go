// Package pattern matches regular expressions as Python or Java does, under a budget. What it cannot match exactly,
// it refuses. Go's own package would not do: it reads $, \w, \Z and empty matches differently, has no lookaround,
// and cannot be interrupted.
package pattern

import (
	"fmt"
	"iter"
	"strings"

	"opsmesh/fsm/budget"
)

// Limits on one pattern.
const (
	MaxLength = 16 << 10
	// maxSize counts instructions, with each repeat such as {1,100} written out.
	maxSize = 50_000
)

// Flags choose the dialect, and the options that a pattern starts with.
type Flags uint8

// Without Java, the dialect is that of Python's re.
const (
	Java Flags = 1 << iota
	IgnoreCase
	Multiline
	// Anchored allows a match only at the start of the text.
	Anchored
	dotAll
	verbose
	asciiClasses // for \w, \d and \s
	asciiCase
)

// Pattern is a parsed regular expression. It is safe for concurrent use.
type Pattern struct {
	root     *node
	size     int
	groups   int
	names    map[string]int
	anchored bool
	refers   bool   // to what a group has captured
	prefix   string // of every match
	// program is kept only if it is small beside the pattern, so that memory is in proportion to what users wrote.
	program *program
}

// Compile parses a pattern.
func Compile(source string, flags Flags) (*Pattern, error) {
	if len(source) > MaxLength {
		return nil, fmt.Errorf("the pattern is longer than %d KiB", MaxLength>>10)
	}
	if flags&Java != 0 {
		flags |= asciiClasses | asciiCase
	}
	p := parser{rest: source, flags: flags, java: flags&Java != 0, names: map[string]int{}}
	root := p.whole()
	if p.err != nil {
		return nil, fmt.Errorf("pattern %.200q: %w", source, p.err)
	}
	compiled := &Pattern{
		root: root, groups: len(p.groups), names: p.names, anchored: flags&Anchored != 0, refers: p.refers,
		prefix: root.prefix(), size: 256 * (1 + len(source)),
	}
	if root.size <= 16*len(source) {
		compiled.program = assemble(root)
	}
	return compiled, nil
}

// CompileWithin is Compile for a pattern that is known only once an evaluation is under way.
func CompileWithin(b *budget.Budget, source string, flags Flags) (*Pattern, error) {
	if !b.Spend(64 * min(len(source), MaxLength)) {
		return nil, b.Err()
	}
	return Compile(source, flags)
}

// Size estimates the bytes that the pattern takes.
func (p *Pattern) Size() int { return p.size }

// Groups counts the groups that capture.
func (p *Pattern) Groups() int { return p.groups }

// Named gives the number of a named group.
func (p *Pattern) Named(name string) (int, bool) {
	number, found := p.names[name]
	return number, found
}

// Match is where the whole match, and then each group, starts and ends. A group that took no part has -1.
type Match []int

// Group gives what a group matched, and whether it took part.
func (m Match) Group(text string, number int) (string, bool) {
	start, end := m[2*number], m[2*number+1]
	if start < 0 || end < 0 {
		return "", false
	}
	return text[start:end], true
}

// Matches reports whether the text has a match. It is false if the budget has failed.
func (p *Pattern) Matches(b *budget.Budget, text string) bool {
	if p.anchored && !strings.HasPrefix(text, p.prefix) {
		return false
	}
	m := p.start(b, text)
	return m.search(0)
}

// All yields the matches that do not overlap, as Python's finditer does. It ends early if the budget fails.
// A match is valid only until the next.
func (p *Pattern) All(b *budget.Budget, text string) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		m := p.start(b, text)
		for from := 0; m.search(from); {
			from = m.captures[1]
			if m.captures[0] == from {
				m.mustPass = from
			}
			m.forget(from)
			if !yield(m.captures) {
				return
			}
		}
	}
}
