package main

import (
	"strings"
	"testing"
)

func TestExamplesAreValidCommandLines(t *testing.T) {
	for _, example := range examples {
		cmd, err := parseLine(example)
		if err != nil || cmd.HasSubCommands() || !strings.Contains(examplesOf(cmd), example) {
			t.Errorf("opsmesh %s finds %q: %v", example, cmd.CommandPath(), err)
		}
	}
}
