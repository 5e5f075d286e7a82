package ui

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"opsmesh/tui/rows"
	"opsmesh/tui/text"
)

// List is a table with a cursor. The cursor is on a record, not on a position, and only visible rows are drawn.
// The table of Bubbles does neither.
type List[T any] struct {
	Columns []Column[T]
	Orders  []rows.Order[T]
	// Urgent, if set, marks rows that draw a cursor which the user has not placed, when they come to the top.
	Urgent func(T) bool
	Rows   rows.View[T]

	env          *Env
	layout       Layout
	total, order int
	key          string
	cursor, top  int
	page         int
	placed       bool
}

// NewList makes a list in the first of the orders, or else in that of its keys.
func NewList[T any](env *Env, columns []Column[T], orders ...rows.Order[T]) *List[T] {
	l := &List[T]{env: env, Columns: columns, Orders: orders}
	if len(orders) > 0 {
		l.Rows.SetOrder(orders[0])
	}
	return l
}

// Sync catches up with the table. The selected record keeps its line on the screen where it can.
func (l *List[T]) Sync(table *rows.Table[T]) {
	l.Rows.Sync(table)
	if l.total = table.Len(); l.Rows.Len() == 0 {
		return
	}
	position, found := l.Rows.Position(l.key)
	if !found {
		position = min(l.cursor, l.Rows.Len()-1)
	}
	if l.Urgent != nil && !l.placed && l.Urgent(l.Rows.At(0).Value) && !l.Urgent(l.Rows.At(position).Value) {
		position = 0
	}
	if l.top > 0 {
		l.top += position - l.cursor
	}
	l.cursor, l.key = position, l.Rows.At(position).Key
}

// Selected gives the record under the cursor.
func (l *List[T]) Selected() (record T, ok bool) {
	if l.Rows.Len() == 0 {
		return record, false
	}
	return l.Rows.At(l.cursor).Value, true
}

// Key is the identity of the selected record, or empty.
func (l *List[T]) Key() string {
	if l.Rows.Len() == 0 {
		return ""
	}
	return l.key
}

// Select moves the cursor to a record at the next Sync.
func (l *List[T]) Select(key string) { l.key, l.placed = key, true }

// Release lets urgent rows draw the cursor again.
func (l *List[T]) Release() { l.placed = false }

// Shown gives every record that passes the filter.
func (l *List[T]) Shown() []T {
	shown := make([]T, l.Rows.Len())
	for i := range shown {
		shown[i] = l.Rows.At(i).Value
	}
	return shown
}

func (l *List[T]) move(by int) {
	if l.Rows.Len() > 0 {
		l.cursor = max(0, min(l.cursor+by, l.Rows.Len()-1))
		l.Select(l.Rows.At(l.cursor).Key)
	}
}

func (l *List[T]) nextOrder() {
	l.order = (l.order + 1) % len(l.Orders)
	l.Rows.SetOrder(l.Orders[l.order])
	l.key, l.cursor, l.top = "", 0, 0
}

// Bindings moves, filters and sorts.
func (l *List[T]) Bindings() []Binding {
	bindings := []Binding{Bind("filter", func() {
		l.env.Prompt("/", "words to keep, !word to leave out", l.Rows.Filter(), func(filter string) error {
			l.Rows.SetFilter(filter)
			return nil
		}, nil)
	}, "/")}
	if l.Rows.Filter() != "" {
		bindings = append(bindings, Bind("clear the filter", func() { l.Rows.SetFilter("") }, "esc"))
	}
	if len(l.Orders) > 1 {
		bindings = append(bindings, Bind("sort", l.nextOrder, "o"))
	}
	return append(bindings, Motions(l.page, l.move)...)
}

// Standing tells the filter, the order and the cursor's place.
func (l *List[T]) Standing() text.Line {
	var filter, order, place text.Line
	if l.Rows.Filter() != "" {
		filter = text.Warn.Sprintf("/%s of %s", l.Rows.Filter(), humanize.Comma(int64(l.total)))
	}
	if l.order > 0 {
		order = text.Warn.Of("by " + l.Orders[l.order].Name)
	}
	if l.Rows.Len() > 0 {
		place = text.Muted.Of(humanize.Comma(int64(l.cursor+1)) + "/" + humanize.Comma(int64(l.Rows.Len())))
	}
	return text.Join(" · ", order, place, filter)
}

// View draws the heading and the visible rows, or says empty if the table has none.
func (l *List[T]) View(width, height int, empty string) []text.Line {
	if l.Rows.Len() == 0 {
		if l.total > 0 {
			empty = fmt.Sprintf("Nothing matches %q.\nPress esc to clear the filter.", l.Rows.Filter())
		}
		return text.Centre(empty, width, height)
	}
	l.page = max(1, height-1)
	l.top = Scroll(l.top, l.cursor, l.page, l.Rows.Len())
	visible := make([]T, min(l.page, l.Rows.Len()-l.top))
	for i := range visible {
		visible[i] = l.Rows.At(l.top + i).Value
	}
	return Draw(&l.layout, l.Columns, visible, l.cursor-l.top, width)
}

// Scroll moves the top row no further than it must for the cursor to show and the page to be full.
func Scroll(top, cursor, page, total int) int {
	return max(0, min(max(top, cursor-page+1), cursor, total-page))
}

// Column is one column of a table. The last one takes the width that is left.
type Column[T any] struct {
	Title string
	Cell  func(T) text.Line
	// Max caps the width in a narrow terminal, and for the last column is the least that it is given.
	Max int
	// Spare columns are left out when there is no room, the highest number first.
	Spare int
}

// Layout remembers how wide columns have been, so that they do not jump about while rows scroll by.
type Layout struct{ widest []int }

const gap = 2

// Draw gives the heading and a line for each record.
func Draw[T any](layout *Layout, columns []Column[T], records []T, selected, width int) []text.Line {
	if len(layout.widest) != len(columns) {
		layout.widest = make([]int, len(columns))
	}
	cells := make([][]text.Line, len(records)+1)
	for _, column := range columns {
		cells[0] = append(cells[0], text.Muted.Of(column.Title))
	}
	for i, record := range records {
		for c, column := range columns {
			cell := column.Cell(record)
			if cells[i+1] = append(cells[i+1], cell); len(cell) > 0 {
				layout.widest[c] = max(layout.widest[c], cell.Width(), len(column.Title))
			}
		}
	}
	widths := fit(columns, layout.widest, width-1)
	lines := make([]text.Line, len(cells))
	for i, row := range cells {
		line := text.Space(1)
		if i-1 == selected && i > 0 {
			line = text.Accent.Of("▌")
		}
		for c, cell := range row {
			if widths[c] > 0 {
				line = append(append(line, cell.Fit(widths[c])...), text.Space(gap)...)
			}
		}
		if lines[i] = line[:max(1, len(line)-1)].Fit(width); i-1 == selected && i > 0 {
			lines[i] = lines[i].Selected(true)
		}
	}
	return lines
}

// fit gives each column its width, which is zero for one that is empty or left out.
func fit[T any](columns []Column[T], widest []int, room int) []int {
	widths, last := slices.Clone(widest), len(columns)-1
	free := room + gap
	for c, column := range columns {
		if column.Max > 0 {
			widths[c] = min(widths[c], column.Max)
		}
		if widths[c] > 0 {
			free -= widths[c] + gap
		}
	}
	for spare := len(columns); free < 0 && spare > 0; spare-- {
		for c, column := range columns {
			if column.Spare == spare && widths[c] > 0 {
				free, widths[c] = free+widths[c]+gap, 0
			}
		}
	}
	for c := range last {
		if more := max(0, min(widest[c]-widths[c], free/2)); widths[c] > 0 {
			widths[c], free = widths[c]+more, free-more
		}
	}
	if widths[last] > 0 {
		widths[last] = max(0, widths[last]+free)
	}
	return widths
}
