package ui

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"opsmesh/tui/text"
)

func TestPastedLinesAreKeptAndTheLastIsInView(t *testing.T) {
	lines := strings.Repeat(strings.Repeat("漢字 and words ", 4)+"\n", 150) + "the end"
	for _, height := range []int{1, 3, 20} {
		field := LinesField("note", "", "")
		field.update(tea.PasteMsg{Content: strings.ReplaceAll(lines, "\n", "\r\n") + "\x1b[31m"})
		if field.Value() != lines {
			t.Fatalf("the field holds %q", field.Value())
		}
		rows := field.view(text.NewTheme(text.Dark), 20, height, true)
		if len(rows) != min(height, tallestArea) || !strings.Contains(ansi.Strip(strings.Join(rows, "")), "the end") {
			t.Errorf("with room for %d rows it shows %q", height, rows)
		}
		for _, row := range rows {
			if ansi.StringWidth(row) > 20 {
				t.Errorf("%q is too wide", row)
			}
		}
	}
}
