package pattern

import "strings"

type kind uint8

// Nodes and instructions share their kinds.
const (
	character kind = iota
	class
	assertion
	reference
	ahead  // also behind, by stepping back first
	atomic // its body gives nothing back

	sequence
	choice
	repeat
	capture

	split
	jump
	save
	accept
)

const unbounded = -1

type node struct {
	kind    kind
	parts   []*node
	char    rune
	set     *set
	holds   func(text string, at int) bool
	number  int // of a group, or of the characters that a lookbehind steps back
	flags   Flags
	negated bool

	least, most int
	lazy        bool

	// The fewest and the most characters that it matches, and the instructions that it takes. All stop at tooMany.
	shortest, longest, size int
}

const tooMany = 1 << 30

func single(n node) *node {
	n.shortest, n.longest, n.size = 1, 1, 1
	return &n
}

func (n *node) prefix() string {
	var prefix strings.Builder
	for _, part := range n.parts {
		if n.kind != sequence || part.kind != character {
			break
		}
		prefix.WriteRune(part.char)
	}
	return prefix.String()
}

type instruction struct {
	kind kind
	// next and other are where a split goes first and second. A jump, a lookaround and an atomic group use next.
	next, other int32
	// slot is where a save writes, or a split's place among those whose failures are remembered, or else -1.
	slot int32
	*node
}

type program struct {
	code   []instruction
	splits int
	nested int // how many lookarounds and atomic groups are being assembled
}

func assemble(root *node) *program {
	p := &program{code: make([]instruction, 0, root.size+1)}
	p.add(root)
	p.emit(instruction{kind: accept})
	return p
}

func (p *program) here() int32 { return int32(len(p.code)) }

func (p *program) emit(i instruction) int32 {
	p.code = append(p.code, i)
	return p.here() - 1
}

// split goes on at the next instruction, until aim says otherwise.
func (p *program) split() int32 {
	if p.nested > 0 { // a nested body may succeed and be tried again, so having been there says nothing
		return p.emit(instruction{kind: split, slot: -1})
	}
	p.splits++
	return p.emit(instruction{kind: split, slot: int32(p.splits - 1)})
}

func (p *program) aim(at, body, exit int32, lazy bool) {
	if lazy {
		body, exit = exit, body
	}
	p.code[at].next, p.code[at].other = body, exit
}

func (p *program) add(n *node) {
	switch n.kind {
	case sequence:
		for _, part := range n.parts {
			p.add(part)
		}
	case choice:
		p.addChoice(n.parts)
	case repeat:
		p.addRepeat(n)
	case capture:
		p.emit(instruction{kind: save, slot: int32(2 * n.number)})
		p.add(n.parts[0])
		p.emit(instruction{kind: save, slot: int32(2*n.number + 1)})
	case ahead, atomic:
		at := p.emit(instruction{kind: n.kind, node: n})
		p.nested++
		p.add(n.parts[0])
		p.nested--
		p.emit(instruction{kind: accept})
		p.code[at].next = p.here()
	default:
		p.emit(instruction{kind: n.kind, node: n})
	}
}

func (p *program) addChoice(branches []*node) {
	var exits []int32
	for _, branch := range branches[:len(branches)-1] {
		at := p.split()
		p.add(branch)
		exits = append(exits, p.emit(instruction{kind: jump}))
		p.aim(at, at+1, p.here(), false)
	}
	p.add(branches[len(branches)-1])
	for _, exit := range exits {
		p.code[exit].next = p.here()
	}
}

func (p *program) addRepeat(n *node) {
	for range n.least {
		p.add(n.parts[0])
	}
	var splits []int32
	if n.most == unbounded {
		splits = append(splits, p.split())
		p.add(n.parts[0])
		p.emit(instruction{kind: jump, next: splits[0]})
	}
	for range n.most - n.least {
		splits = append(splits, p.split())
		p.add(n.parts[0])
	}
	for _, at := range splits {
		p.aim(at, at+1, p.here(), n.lazy)
	}
}
