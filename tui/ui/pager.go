package ui

import (
	"strings"

	"opsmesh/tui/text"
)

// Pager scrolls and searches through lines. Only those on the screen are wrapped, so their number costs nothing.
type Pager struct {
	// Follow keeps the end in view. Scrolling up turns it off, and scrolling to the end turns it on again.
	Follow bool

	env           *Env
	follows       bool
	lines         []text.Line
	top           place
	width, height int
	search        text.Search
	match         int
}

// place is a row of the screen: a line, and one of the parts into which it wraps.
type place struct{ line, part int }

func (p place) before(other place) bool {
	return p.line < other.line || (p.line == other.line && p.part < other.part)
}

// NewPager starts at the top, or with follow at the end.
func NewPager(env *Env, follow bool) *Pager {
	return &Pager{env: env, Follow: follow, follows: follow}
}

func (p *Pager) parts(line int) int { return len(p.lines[line].Wrap(p.width)) }

func (p *Pager) step(at place, rows int) place {
	for at.part += rows; at.part < 0 && at.line > 0; {
		at.line--
		at.part += p.parts(at.line)
	}
	for at.line < len(p.lines) && at.part >= p.parts(at.line) {
		at = place{at.line + 1, at.part - p.parts(at.line)}
	}
	return place{at.line, max(0, at.part)}
}

func (p *Pager) end() place { return p.step(place{line: len(p.lines)}, -p.height) }

func (p *Pager) move(rows int) {
	switch {
	case rows < -p.height:
		p.top = place{}
	case rows > p.height:
		p.top = p.end()
	default:
		p.top = p.step(p.top, rows)
	}
	p.Follow = p.follows && !p.top.before(p.end())
}

func (p *Pager) find(from, direction int) {
	for i := range p.lines {
		if line := ((from+i*direction)%len(p.lines) + len(p.lines)) % len(p.lines); p.search.In(p.lines[line].String()) {
			p.match, p.Follow, p.top = line, false, p.step(place{line: line}, -p.height/3)
			return
		}
	}
	p.env.Refuse("No line has " + p.search.String())
}

// SearchBindings are the keys of a search that highlights, and leaves the surrounding lines in view.
// find looks for the first match if direction is zero, and otherwise for the next or the one before.
func SearchBindings(env *Env, search *text.Search, find func(direction int)) []Binding {
	none := search.String() == ""
	bindings := []Binding{
		Bind("search", func() {
			env.Prompt("/", "text to find", "", func(words string) error {
				*search = text.NewSearch(words)
				return nil
			}, func() {
				if search.String() != "" {
					find(0)
				}
			})
		}, "/"),
		Bind("next match", func() { find(1) }, "n").Unless(none, "search with / first"),
		Bind("previous match", func() { find(-1) }, "N").Unless(none, "search with / first").Quietly(),
	}
	if !none {
		bindings = append(bindings, Bind("clear the search", func() { *search = text.Search{} }, "esc").Quietly())
	}
	return bindings
}

// Bindings scrolls and searches.
func (p *Pager) Bindings() []Binding {
	return append(SearchBindings(p.env, &p.search, func(direction int) {
		if direction == 0 {
			p.find(p.top.line, 1)
		} else {
			p.find(p.match+direction, direction)
		}
	}), Motions(p.height, p.move)...)
}

// Text is all the lines, for copying.
func (p *Pager) Text() string {
	var all strings.Builder
	for _, line := range p.lines {
		all.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return all.String()
}

// Margins is the width that a pager takes for itself.
const Margins = 3

// View shows the lines, with a scroll bar if there are more than fit.
func (p *Pager) View(lines []text.Line, width, height int) []text.Line {
	p.lines, p.width, p.height = lines, width-Margins, max(1, height)
	end := p.end()
	if p.Follow || end.before(p.top) {
		p.top = end
	}
	var shown []text.Line
	for at := p.top; at.line < len(lines) && len(shown) < height; at = (place{line: at.line + 1}) {
		parts := p.search.Highlight(lines[at.line]).Wrap(p.width)
		shown = append(shown, parts[min(at.part, len(parts)):]...)
	}
	shown = text.Indent(shown[:max(0, min(len(shown), height))], 1)
	if end == (place{}) {
		return shown
	}
	thumb := (height - 1) * p.top.line / max(1, end.line)
	for i := range shown {
		bar := text.Faint.Of("│")
		if i == thumb {
			bar = text.Accent.Of("┃")
		}
		shown[i] = text.Cat(shown[i].Fit(width-1), bar)
	}
	return shown
}
