package screen

import (
	"slices"

	"opsmesh/tui/rows"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

// The room from which a list shares its screen with the details of the selected row.
const (
	wideEnough   = 150
	tallEnough   = 32
	leastPreview = 9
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
	// variant changes when a row comes to need another detail screen.
	variant func(T) string
	// eager previews the selected row even if the list must give up room for it.
	eager bool

	opened    ui.Screen
	openedKey string
}

func (b *browser[T]) Title() string { return b.title }

func (b *browser[T]) Standing() text.Line { return b.list.Standing() }

func (b *browser[T]) Sync() { b.list.Sync(b.table()) }

// selectedScreen is the same for the preview and for Enter, so what the one has read the other need not.
func (b *browser[T]) selectedScreen() ui.Screen {
	selected, _ := b.list.Selected()
	key := b.list.Key()
	if b.variant != nil {
		key += "\x00" + b.variant(selected)
	}
	if b.opened == nil || b.openedKey != key {
		b.opened, b.openedKey = b.detail(selected), key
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
	case height-needed >= max(leastPreview, height/3):
		needed++
	case height >= tallEnough:
		needed = height / 2
	case b.eager && height >= 2*leastPreview:
		needed = height / 3
	default:
		return append(head, list(width, height)...)
	}
	return slices.Concat(head, text.Pad(list(width, needed), needed), preview(b.selectedScreen(), width, height-needed))
}

func sideBySide(list func(width, height int) []text.Line, detail ui.Screen, width, height int) []text.Line {
	listWidth := width * 11 / 20
	return text.Beside(text.Pad(list(listWidth, height), height), listWidth, text.Faint.Of(" │"), preview(detail, width-listWidth-2, height))
}

func preview(detail ui.Screen, width, height int) []text.Line {
	detail.Sync()
	lines := []text.Line{text.Rule(text.Strong.Of(detail.Title()), nil, width)}
	for _, line := range detail.View(width, height-1) {
		lines = append(lines, line.Selected(false)) // the keys move only one cursor
	}
	return text.Pad(lines, height)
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

// queried is a browser's table that a query fills.
func queried[T any](query *ui.Query[*rows.Table[T]]) func() *rows.Table[T] {
	return func() *rows.Table[T] {
		query.Sync()
		return query.Value
	}
}

// answered gives the words once the query has its answer.
func answered[T any](query *ui.Query[T], words string) func() string {
	return func() string {
		if !query.Loaded {
			return query.Excuse()
		}
		return words
	}
}
