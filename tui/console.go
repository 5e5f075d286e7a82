package tui

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"opsmesh/mesh/client"
	"opsmesh/mesh/schema"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

// console is the program's one model.
type console struct {
	options       Options
	start         func(mesh *client.Client, status schema.Status, name string) *session
	session       *session
	width, height int
	background    text.Palette
	fewColours    bool
	theme         *text.Theme
	frame         string
	alarm         time.Time
}

// alarmRang is the time for which an alarm was set.
type alarmRang time.Time

func newConsole(ctx context.Context, options Options, mesh *client.Client, status schema.Status) *console {
	c := &console{options: options, theme: text.NewTheme(text.Basic), start: func(mesh *client.Client, status schema.Status, name string) *session {
		return newSession(ctx, mesh, status, name, options.ReadOnly)
	}}
	c.session = c.start(mesh, status, options.Context)
	return c
}

func (c *console) Init() tea.Cmd {
	return tea.Batch(tea.RequestBackgroundColor, c.session.TakeCommands())
}

// Update also draws the frame, since drawing finds out what must be read and when to draw again.
func (c *console) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		c.press(msg)
	case tea.PasteMsg:
		if c.session.Overlay != nil {
			c.session.Overlay.Update(msg)
		}
	case ui.Done:
		msg()
	case alarmRang:
		if c.alarm.Equal(time.Time(msg)) {
			c.alarm = time.Time{}
		}
	case tea.WindowSizeMsg:
		c.width, c.height = msg.Width, msg.Height
	case tea.BackgroundColorMsg:
		if c.background = text.Light; msg.IsDark() {
			c.background = text.Dark
		}
		c.retheme()
	case tea.ColorProfileMsg:
		c.fewColours = msg.Profile < colorprofile.ANSI256
		c.retheme()
	}
	c.session.Clock = ui.NewClock(time.Now())
	c.session.Sync()
	c.session.Screen().Sync()
	c.frame = c.draw()
	c.setAlarm()
	return c, c.session.TakeCommands()
}

func (c *console) View() tea.View { return tea.View{Content: c.frame, AltScreen: true} }

func (c *console) retheme() {
	if c.theme = text.NewTheme(c.background); c.fewColours {
		c.theme = text.NewTheme(text.Basic)
	}
}

func (c *console) setAlarm() {
	if wake := c.session.Clock.Wake(); !wake.IsZero() && (c.alarm.IsZero() || wake.Before(c.alarm)) {
		c.alarm = wake
		c.session.Run(tea.Tick(time.Until(wake), func(time.Time) tea.Msg { return alarmRang(wake) }))
	}
}

func (c *console) press(press tea.KeyPressMsg) {
	s := c.session
	s.Notice = nil
	switch {
	case press.String() == "ctrl+c":
		s.Run(tea.Quit)
	case s.Overlay != nil:
		s.Overlay.Update(press)
	default:
		bindings := slices.Concat(s.Screen().Bindings(), c.bindings())
		if i := slices.IndexFunc(bindings, func(b ui.Binding) bool { return key.Matches(press, b.Binding) }); i >= 0 {
			s.Use(bindings[i])
		}
	}
}

// bindings are the keys that work on every screen, unless it has its own use for them.
func (c *console) bindings() (bindings []ui.Binding) {
	s := c.session
	for i, tab := range s.Tabs {
		bindings = append(bindings, ui.Bind(tab.Title(), func() { s.Open(tab) }, strconv.Itoa(i+1)))
	}
	return append(bindings,
		ui.Bind("next screen", func() { s.turn(1) }, "tab"),
		ui.Bind("previous screen", func() { s.turn(-1) }, "shift+tab"),
		ui.Bind("back", s.Back, "esc", "left", "h"),
		ui.Bind("commands", func() { s.Overlay = newPalette(s.Env, c.commands) }, ":"),
		ui.Bind("help", func() { s.Overlay = &help{env: s.Env, everywhere: c.bindings()} }, "?"),
		ui.Bind("suspend", func() { s.Run(tea.Suspend) }, "ctrl+z"),
		ui.Bind("quit", func() { s.Run(tea.Quit) }, "q", "ctrl+c"),
	)
}

// commands are the palette's candidates for what has been typed.
func (c *console) commands(typed string) []ui.Binding {
	commands := slices.Concat(c.bindings()[:len(c.session.Tabs)], c.session.Commands(typed))
	for _, name := range slices.Sorted(maps.Keys(c.options.Contexts)) {
		commands = append(commands, ui.Command("context "+name, func() { c.switchTo(name) }))
	}
	return slices.Concat(commands, c.session.Screen().Bindings(), c.bindings()[len(c.session.Tabs):])
}
