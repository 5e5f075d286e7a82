package main

import (
	"bufio"
	"slices"
	"strings"
	"testing"

	"opsmesh/fsm/fsmtest"
)

func TestAnExportIsTheSameWhereverItsWritesEnd(t *testing.T) {
	const export = "127.0.0.1,Привет 世界\r\n127.0.0.2,\x1b[31mrot\x1b[0m \x1b[2J\n"
	defer func(before bool) { toTerminal = before }(toTerminal)
	for terminal, want := range map[bool]string{false: export, true: "127.0.0.1,Привет 世界\n127.0.0.2,rot ␛[2J\n"} {
		toTerminal = terminal
		for size := range len(export) {
			var shown strings.Builder
			printer := linePrinter{app: &app{out: bufio.NewWriter(&shown)}}
			for piece := range slices.Chunk([]byte(export), size+1) {
				written, _ := printer.Write(piece)
				fsmtest.Equal(t, "written", written, len(piece))
			}
			fsmtest.Equal(t, "error", printer.app.out.Flush(), nil)
			fsmtest.Equal(t, "shown", shown.String(), want)
		}
	}
}
