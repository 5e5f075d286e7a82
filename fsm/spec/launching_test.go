package spec_test

import (
	"testing"

	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/spec/param"
)

func TestALaunchKeepsTheTypeOfASwitchOrNumber(t *testing.T) {
	launching := spec.Launching{Vars: param.Vars{"dry_run": []byte("false"), "count": []byte("1"), "version": []byte(`"1"`)}}
	for _, c := range []struct{ name, given, want string }{
		{"dry_run", `"true"`, "true"}, {"dry_run", `"No"`, "false"}, {"dry_run", "true", "true"},
		{"dry_run", `"maybe"`, ""}, {"dry_run", "null", ""},
		{"count", `"10"`, "10"}, {"count", "-2.5", "-2.5"}, {"count", `"10x"`, ""}, {"count", "[10]", ""}, {"count", `""`, ""},
		{"version", `"1.10"`, `"1.10"`}, {"version", "2", "2"},
	} {
		taken, err := launching.Take(param.Vars{c.name: []byte(c.given)}, spec.Launcher{})
		fsmtest.Equal(t, "refusing "+c.given, err != nil, c.want == "")
		fsmtest.Equal(t, c.name+"="+c.given, string(taken[c.name]), c.want)
	}
}
