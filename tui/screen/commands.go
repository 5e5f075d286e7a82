package screen

import (
	"net/netip"
	"regexp"
	"strings"

	"opsmesh/tui/rows"
	"opsmesh/tui/ui"
)

// Finder gives the palette its commands that name something in the mesh.
type Finder struct {
	env         *ui.Env
	launchables func() *rows.Table[launchable]
}

// NewFinder reads nothing until it is asked.
func NewFinder(env *ui.Env) *Finder { return &Finder{env, queried(queryLaunchables(env))} }

// Identifiers are known by their form, so that the palette also opens what is too old to be in a list.
var identifiers = []struct {
	noun string
	form *regexp.Regexp
	open opener
}{
	{"run", regexp.MustCompile(`^r\d+$`), openRun},
	{"gate", regexp.MustCompile(`^g\d+$`), openGate},
	{"job", regexp.MustCompile(`^\d{20}$`), openJob},
	{"event", regexp.MustCompile(`^[1-9]\d{0,17}$`), openEvent},
}

// Commands gives the candidates for what has been typed. They have no keys.
func (f *Finder) Commands(typed string) (commands []ui.Binding) {
	offer := func(noun, id string, open opener) {
		commands = append(commands, ui.Command(noun+" "+id, func() { f.env.Open(open(f.env, id)) }))
	}
	for l := range f.launchables().All() {
		commands = append(commands, startBinding(f.env, l, "start "+l.Name, ""))
	}
	last := typed[strings.LastIndexByte(typed, ' ')+1:]
	for _, kind := range identifiers {
		if kind.form.MatchString(last) {
			offer(kind.noun, last, kind.open)
		}
	}
	if ip, err := netip.ParseAddr(last); err == nil {
		offer("address", ip.String(), openAddress)
	}
	if typed != "" {
		for n := range f.env.Nodes.All() {
			offer("node", n.Name, openNode)
		}
	}
	return commands
}
