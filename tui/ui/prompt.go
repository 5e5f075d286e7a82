package ui

import (
	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"opsmesh/tui/plain"
	"opsmesh/tui/text"
)

// Input is one line of typed text.
type Input struct{ model textinput.Model }

const longestInput = 64 << 10

// NewInput has the focus.
func NewInput(value, placeholder string) *Input {
	i := &Input{textinput.New()}
	i.model.Prompt, i.model.Placeholder, i.model.CharLimit = "", plain.Line(placeholder), longestInput
	i.model.KeyMap.Paste.SetEnabled(false) // it would read the clipboard of the wrong machine over SSH
	i.model.SetValue(plain.Line(value))
	i.model.Focus()
	return i
}

// Value is what has been typed.
func (i *Input) Value() string { return i.model.Value() }

// Update takes a key or pasted text.
func (i *Input) Update(msg tea.Msg) {
	if paste, ok := msg.(tea.PasteMsg); ok {
		msg = tea.PasteMsg{Content: plain.Line(paste.Content)}
	}
	i.model, _ = i.model.Update(msg) // its only commands make the cursor blink
}

// View takes exactly width cells.
func (i *Input) View(theme *text.Theme, width int, focused bool) string {
	look := textinput.StyleState{Placeholder: theme.Style(text.Muted)}
	i.model.SetStyles(textinput.Styles{Focused: look, Blurred: look, Cursor: textinput.CursorStyle{Color: lipgloss.NoColor{}}})
	if width = max(2, width); i.model.Width() != width-1 {
		i.model.SetWidth(width - 1)
		i.model.SetCursor(i.model.Position())
	}
	shown := i.model
	if !focused {
		shown.Blur()
	}
	return lipgloss.NewStyle().Inline(true).MaxWidth(width).Render(shown.View())
}

// Prompt is an overlay on the bottom line, whose text takes effect as it is typed.
type Prompt struct {
	env            *Env
	sign, original string
	input          *Input
	change         func(string) error
	accept         func()
	problem        error
}

// Prompt asks for a line. change is told each edit, and the original value on Esc. accept may be nil.
func (e *Env) Prompt(sign, placeholder, value string, change func(string) error, accept func()) {
	e.Overlay = &Prompt{env: e, sign: sign, original: value, input: NewInput(value, placeholder), change: change, accept: accept}
}

// KeyOf names the key of a message, or nothing if it is no key press.
func KeyOf(msg tea.Msg) string {
	if press, ok := msg.(tea.KeyPressMsg); ok {
		return press.String()
	}
	return ""
}

// Update edits, accepts or gives up.
func (p *Prompt) Update(msg tea.Msg) {
	switch KeyOf(msg) {
	case "esc":
		p.env.Overlay, p.problem = nil, p.change(p.original)
	case "enter":
		if p.problem != nil {
			return
		}
		if p.env.Overlay = nil; p.accept != nil {
			p.accept()
		}
	default:
		before := p.input.Value()
		if p.input.Update(msg); p.input.Value() != before {
			p.problem = p.change(p.input.Value())
		}
	}
}

// View is one line.
func (p *Prompt) View(theme *text.Theme, width, _ int) string {
	sign, note := text.Accent.Of(" "+p.sign+" "), text.Muted.Of(" enter keep · esc undo ")
	if p.problem != nil {
		note = text.Bad.Of(" " + p.problem.Error()).Clip(width / 2)
	}
	return theme.Paint(sign) + p.input.View(theme, width-sign.Width()-note.Width(), true) + theme.Paint(note)
}
