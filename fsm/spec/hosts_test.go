package spec_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"opsmesh/fsm/core"
	"opsmesh/fsm/fsmtest"
)

func TestLimitsAndVariables(t *testing.T) {
	documents, err := parse(`
kind: Inventory
name: i
vars: {a: all, b: all, c: all, d: all}
hosts: {w1: {d: host}, lone: }
groups:
  site: {children: [web, db], vars: {b: parent, c: parent}}
  web: {hosts: [w1, w2], vars: {c: child, d: child}}
  db: [d1]
  eu: [w1, d1]`)
	fsmtest.Equal(t, "error", err, nil)
	hosts := documents[0].Resource.Inventory.Hosts
	for limit, want := range map[string]string{
		"": "d1 lone w1 w2", "site": "d1 w1 w2", "web:&eu": "w1", "!eu": "lone w2", "w*,lone": "lone w1 w2", "!w1:web": "w2", "nobody": "",
	} {
		selected, err := hosts.Select(limit)
		fsmtest.Equal(t, "error", err, nil)
		fsmtest.Equal(t, limit, strings.Join(slices.Sorted(maps.Keys(selected)), " "), want)
	}
	selected, _ := hosts.Select("w1")
	fsmtest.Equal(t, "vars", string(core.JSON(selected["w1"])), `{"a":"all","b":"parent","c":"child","d":"host"}`)
}
