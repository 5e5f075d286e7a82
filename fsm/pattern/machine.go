package pattern

import (
	"slices"
	"strings"
	"unicode/utf8"

	"opsmesh/fsm/budget"
)

const (
	// An instruction is far cheaper than a step of a template, so several count as one.
	instructionsPerStep = 4
	chargeEvery         = 256
	// Most matches end before remembering their failures would pay.
	rememberAfter = 512
	maxMemoryBits = 16 << 23
)

// machine backtracks, as Python and Java do. Unlike them it remembers where it has failed, which keeps a pattern
// without back-references or lookaround linear in the text.
type machine struct {
	*Pattern
	code     []instruction
	splits   int
	budget   *budget.Budget
	text     string
	captures Match
	stack    []retry
	// mustPass is where the last match was empty, so that the next may not end there.
	mustPass int

	tried      []uint64 // a bit for each position and split
	backtracks int
	unpaid     int
}

// retry is a place to go back to or, if pc is negative, the old value of capture ^pc.
type retry struct{ pc, at int32 }

func (p *Pattern) start(b *budget.Budget, text string) machine {
	code := p.program
	if code == nil {
		code = (&program{})
		if b.Spend(p.root.size) {
			code = assemble(p.root)
		}
	}
	return machine{
		Pattern: p, code: code.code, splits: code.splits, budget: b, text: text, mustPass: -1,
		captures: make(Match, 2*p.groups+2),
	}
}

func (m *machine) pay() bool {
	steps := 1 + m.unpaid/instructionsPerStep
	m.unpaid = 0
	return m.budget.Spend(steps)
}

func (m *machine) search(from int) bool {
	for i := range m.captures {
		m.captures[i] = -1
	}
	m.unpaid += len(m.captures)
	for m.budget.Err() == nil && (from == 0 || !m.anchored) {
		if !m.anchored && m.prefix != "" {
			skipped := strings.Index(m.text[from:], m.prefix)
			if skipped < 0 {
				m.unpaid += (len(m.text) - from) / 16
				break
			}
			from, m.unpaid = from+skipped, m.unpaid+(skipped+len(m.prefix))/16
		}
		m.stack = m.stack[:0]
		if end := m.run(0, from, m.mustPass); end >= 0 {
			m.captures[0], m.captures[1] = from, end
			return m.pay()
		}
		if from == len(m.text) {
			break
		}
		_, width := utf8.DecodeRuneInString(m.text[from:])
		from += width
	}
	m.pay()
	return false
}

// run gives the end of the first match from an instruction that does not end at forbidden, or -1.
func (m *machine) run(pc int32, at, forbidden int) int {
	for base := len(m.stack); ; {
		m.unpaid++
		if m.unpaid >= chargeEvery && !m.pay() {
			return -1
		}
		i, passed := &m.code[pc], true
		pc++
		switch i.kind {
		case character:
			char, width := utf8.DecodeRuneInString(m.text[at:])
			passed, at = width > 0 && char == i.char, at+width
		case class:
			char, width := utf8.DecodeRuneInString(m.text[at:])
			passed, at = width > 0 && i.set.has(char, &m.unpaid), at+width
		case assertion:
			passed = i.holds(m.text, at)
		case reference:
			at, passed = m.again(i.node, at)
		case ahead:
			passed, pc = m.looks(i.node, pc, at), i.next
		case atomic:
			at = m.once(pc, at)
			passed, pc = at >= 0, i.next
		case split:
			passed, pc = m.firstVisit(i.slot, at) && m.push(retry{i.other, int32(at)}), i.next
		case jump:
			pc = i.next
		case save:
			passed = m.push(retry{^i.slot, int32(m.captures[i.slot])})
			m.captures[i.slot] = at
		default:
			if at != forbidden {
				return at
			}
			passed = false
		}
		if !passed {
			back, found := m.back(base)
			if !found || m.budget.Err() != nil {
				return -1
			}
			pc, at = back.pc, int(back.at)
		}
	}
}

func (m *machine) push(r retry) bool {
	if len(m.stack) == cap(m.stack) && len(m.stack) >= 1024 {
		if !m.budget.Allocate(2 * 8 * len(m.stack)) {
			return false
		}
		m.stack = slices.Grow(m.stack, len(m.stack))
	}
	m.stack = append(m.stack, r)
	return true
}

// back undoes captures as far as the latest place to go back to.
func (m *machine) back(base int) (retry, bool) {
	for len(m.stack) > base {
		last := m.stack[len(m.stack)-1]
		m.stack = m.stack[:len(m.stack)-1]
		if last.pc >= 0 {
			m.backtracks++
			return last, true
		}
		m.captures[^last.pc] = int(last.at)
	}
	return retry{}, false
}

// once runs a nested body, and keeps only the means to undo its captures.
func (m *machine) once(pc int32, at int) int {
	base := len(m.stack)
	end := m.run(pc, at, -1)
	m.unpaid += len(m.stack) - base
	kept := slices.DeleteFunc(m.stack[base:], func(r retry) bool { return r.pc >= 0 })
	m.stack = m.stack[:base+len(kept)]
	return end
}

func (m *machine) looks(n *node, pc int32, at int) bool {
	for range n.number {
		m.unpaid++
		if at == 0 {
			return n.negated
		}
		_, width := utf8.DecodeLastRuneInString(m.text[:at])
		at -= width
	}
	return (m.once(pc, at) >= 0) != n.negated
}

// again matches what a group has captured.
func (m *machine) again(n *node, at int) (int, bool) {
	captured, found := m.captures.Group(m.text, n.number)
	for _, wanted := range captured {
		m.unpaid++
		char, width := utf8.DecodeRuneInString(m.text[at:])
		if width == 0 || lower(char, n.flags) != lower(wanted, n.flags) {
			return at, false
		}
		at += width
	}
	return at, found
}

// firstVisit is false where a split has been tried before, and so has failed.
func (m *machine) firstVisit(slot int32, at int) bool {
	if m.tried == nil {
		bits := (len(m.text) + 1) * m.splits
		if m.backtracks < rememberAfter || m.refers || bits == 0 || bits > maxMemoryBits {
			return true
		}
		if !m.budget.Allocate(bits / 8) {
			return false
		}
		m.tried = make([]uint64, bits/64+1)
	}
	if slot < 0 {
		return true
	}
	bit := at*m.splits + int(slot)
	first := m.tried[bit/64]&(1<<(bit%64)) == 0
	m.tried[bit/64] |= 1 << (bit % 64)
	return first
}

// forget clears the visits where a match has ended, some of which led to it. No later match looks further back.
func (m *machine) forget(at int) {
	if m.tried != nil {
		clear(m.tried[at*m.splits/64 : (at+1)*m.splits/64+1])
		m.unpaid += m.splits / 64
	}
}
