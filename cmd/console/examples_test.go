package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestExamplesAreValidCommandLines(t *testing.T) {
	word := regexp.MustCompile(`'[^']*'|\S+`)
	for _, example := range examples {
		cmd, args, err := (&app{}).root().Find(word.FindAllString(example, -1))
		if err == nil {
			err = cmd.ParseFlags(args)
		}
		if err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil || cmd.HasSubCommands() || !strings.Contains(examplesOf(cmd), example) {
			t.Errorf("opsmesh %s finds %q: %v", example, cmd.CommandPath(), err)
		}
	}
}
