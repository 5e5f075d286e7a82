// Package screen has the console's screens, a file for each.
package screen

import (
	"slices"

	"opsmesh/tui/rows"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

// Tabs makes the screens that the digits pick.
func Tabs(env *ui.Env) []ui.Screen {
	return []ui.Screen{newOverview(env), newEvents(env), newGates(env), newRuns(env), newAddresses(env), newNodes(env), newJobs(env)}
}

// The room from which a list shares its screen with the details of the selected row.
const (
	wideEnough = 150
	tallEnough = 32
)

// browser is a list whose rows each lead to another screen.
type browser[T any] struct {
	env   *ui.Env
	title string
	list  *ui.List[T]
	table func() *rows.Table[T]
	// empty says what to do when there are no rows.
	empty func() string
	// name is what copying a row gives.
	name   func(T) string
	detail func(T) ui.Screen
	// These may be nil. actions is given the zero record if none is selected.
	summary func(width, height int) []text.Line
	actions func(selected T) []ui.Binding
	// eager previews the selected row even in a small terminal, if the list leaves room.
	eager bool

	opened    ui.Screen
	openedKey string
}

func (b *browser[T]) Title() string { return b.title }

func (b *browser[T]) Standing() text.Line { return b.list.Standing() }

func (b *browser[T]) Sync() { b.list.Sync(b.table()) }

// selectedScreen is the same for the preview and for Enter, so what the one has read the other need not.
func (b *browser[T]) selectedScreen() ui.Screen {
	if selected, _ := b.list.Selected(); b.opened == nil || b.openedKey != b.list.Key() {
		b.opened, b.openedKey = b.detail(selected), b.list.Key()
	}
	return b.opened
}

func (b *browser[T]) Bindings() []ui.Binding {
	selected, some := b.list.Selected()
	var actions []ui.Binding
	if b.actions != nil {
		actions = b.actions(selected)
	}
	return slices.Concat(actions, []ui.Binding{
		ui.Bind("open", func() { b.env.Open(b.selectedScreen()) }, "enter", "right", "l").Unless(!some, nothingSelected),
		ui.Bind("copy the name", func() { b.env.Copy(b.name(selected), b.name(selected)) }, "y").Unless(!some, nothingSelected).Quietly(),
	}, b.list.Bindings())
}

const nothingSelected = "nothing is selected"

func (b *browser[T]) View(width, height int) []text.Line {
	var head []text.Line
	if b.summary != nil {
		head = b.summary(width, height)
	}
	height -= len(head)
	list := func(width, height int) []text.Line { return b.list.View(width, height, b.empty()) }
	needed := b.list.Rows.Len() + 1
	switch {
	case needed == 1:
		return append(head, list(width, height)...)
	case width >= wideEnough:
		return append(head, sideBySide(list, b.selectedScreen(), width, height)...)
	case height >= tallEnough, b.eager && height >= 14:
		listHeight := min(needed, height*2/5)
		return slices.Concat(head, list(width, listHeight), preview(b.selectedScreen(), width, height-listHeight))
	}
	return append(head, list(width, height)...)
}

func sideBySide(list func(width, height int) []text.Line, detail ui.Screen, width, height int) []text.Line {
	listWidth := width * 11 / 20
	return text.Beside(text.Pad(list(listWidth, height), height), listWidth, text.Faint.Of(" │"), preview(detail, width-listWidth-2, height))
}

func preview(detail ui.Screen, width, height int) []text.Line {
	detail.Sync()
	heading := []text.Line{text.Rule(text.Strong.Of(detail.Title()), nil, width)}
	return text.Pad(append(heading, detail.View(width, height-1)...), height)
}

// loaded gives the words once the first snapshot is in.
func loaded(env *ui.Env, words string) func() string {
	return func() string {
		if env.Snapshots == 0 {
			return "Loading…"
		}
		return words
	}
}

// tally counts the rows of each class that has any.
func tally[T any](table *rows.Table[T], classes ...string) text.Line {
	if classes == nil {
		classes = table.Classes()
	}
	var line text.Line
	for _, class := range classes {
		if count := table.Count(class); count > 0 {
			line = text.Join("  ", line, text.Marked(class, number(count)+" "+class))
		}
	}
	return line
}

// tallied is a summary of one line, or of none while the table is empty.
func tallied[T any](table func() *rows.Table[T]) func(width, height int) []text.Line {
	return func(int, int) []text.Line {
		if table().Len() == 0 {
			return nil
		}
		return []text.Line{text.Cat(text.Space(1), tally(table()))}
	}
}

// rankOf sorts by a word's place among others.
func rankOf[S ~string](word S, order ...S) int64 { return int64(slices.Index(order, word)) }
