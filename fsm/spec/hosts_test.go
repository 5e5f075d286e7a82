package spec_test

import (
	"strings"
	"testing"

	"opsmesh/fsm/core"
	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/spec/hostlist"
	"opsmesh/fsm/spec/param"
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
		fsmtest.Equal(t, limit, strings.Join(selected, " "), want)
	}
	fsmtest.Equal(t, "vars", string(core.JSON(param.Merge(hosts.Layers("w1")...))), `{"a":"all","b":"parent","c":"child","d":"host"}`)
}

func TestTheGroupAllIsTheWholeInventory(t *testing.T) {
	documents, err := parse(`{kind: Inventory, name: i, groups: {all: {vars: {a: 1}, hosts: {lone: {b: 2}}, children: [web]}, web: [w1]}}`)
	fsmtest.Equal(t, "error", err, nil)
	hosts := documents[0].Resource.Inventory.Hosts
	names, _ := hosts.Select("")
	selected := hostlist.HostVars{}
	for _, name := range names {
		selected[name] = param.Merge(hosts.Layers(name)...)
	}
	fsmtest.Equal(t, "hosts", string(core.JSON(selected)), `{"lone":{"a":1,"b":2},"w1":{"a":1}}`)
	fsmtest.Equal(t, "file", string(hosts.ForAnsible()), `{"all":{"hosts":{"lone":{"b":2}},"vars":{"a":1},"children":{"web":{"hosts":{"w1":{}}}}}}`)
}

func TestWhatCouldSelectTheWrongHostsIsRefused(t *testing.T) {
	hosts := hostlist.Hosts{Groups: map[string]hostlist.Group{"web": {Hosts: hostlist.HostVars{"w1": nil}}}}
	const target, ansible = "cannot narrow an inventory", "not supported"
	for limit, want := range map[string]string{
		"not *": target, "web and db": target, "G@zone:web": target, "@retry": target, "all,!~w.*": ansible, "all:!web[0:1]": ansible,
	} {
		_, err := hosts.Select(limit)
		fsmtest.Refuses(t, err, want)
	}
	_, err := hosts.With(hostlist.Hosts{Groups: map[string]hostlist.Group{"web": {Children: []string{"web"}}}}).Select("!web")
	fsmtest.Refuses(t, err, "groups form a cycle")
}

func TestAnsiblePatternsAsTargets(t *testing.T) {
	for hosts, want := range map[string]string{
		"": "*", "all": "*", "a, b": "a or b", "a:b": "a or b", "web-*,!web-01": "web-* and not web-01", "!db": "* and not db",
		"a*,b*:&*-eu:!all": "(a* or b*) and *-eu and not *", "not db-*": "not db-*", "G@zone:eu": "G@zone:eu", ", ": ", ", "a or b,!c": "(a or b) and not c",
		"not a,b": "not a,b", "* and not a, b": "* and not a, b", "not a,!b": "(not a) and not b", "knot ,b": "knot or b",
	} {
		fsmtest.Equal(t, hosts, hostlist.AsTarget(hosts), want)
	}
}
