package main

import (
	"regexp"
	"testing"

	"opsmesh/fixtures/manual"
)

func TestTheManualsCommandLinesAreValid(t *testing.T) {
	blocks, err := manual.Blocks("../..")
	if err != nil {
		t.Fatal(err)
	}
	command := regexp.MustCompile(`(?m)^opsmesh ((?:'[^']*'|[^#|<>\n\\])*)`)
	checked := 0
	for _, block := range blocks {
		for _, line := range command.FindAllStringSubmatch(block.Text, -1) {
			if checked++; block.Language == "sh" {
				checkCommandLine(t, line[1])
			}
		}
	}
	if checked == 0 {
		t.Error("no command was found")
	}
}
