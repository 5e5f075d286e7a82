package match_test

import (
	"testing"

	"opsmesh/fsm/match"
)

func TestOnlyWhatIsProvenCounts(t *testing.T) {
	for target, want := range map[string][2]bool{ // with the name unproven, and proven
		"*":                          {true, true},
		"web-*":                      {false, true},
		"not db-*":                   {false, true},
		"not not E@web":              {false, true},
		"G@role:web":                 {true, true},
		"G@role:web and G@zone:*":    {false, false},
		"G@role:web or G@zone:eu":    {true, true},
		"not G@zone:us":              {false, false},
		"not G@role:db":              {true, true},
		"not S@10.0.0.0/8":           {false, false},
		"G@role:web limit L@web-1":   {true, true},
		"G@zone:eu limit G@role:web": {false, false},
		"G@role:web limit G@zone:eu": {false, false},
		"* limit web-1":              {false, true},
		"* limit G@role:web":         {true, true},
		"G@os:debian":                {false, false},
		"not G@os:ubuntu":            {false, false},
		"G@id:web-1":                 {false, true},
	} {
		fits, err := match.ParseTarget(target)
		if err != nil {
			t.Fatal(err)
		}
		for i, named := range []bool{false, true} {
			node := match.Subject{
				Name: "web-1", Labels: map[string]string{"role": "web"}, Facts: map[string]string{"os": "debian"},
				Proof: &match.Proof{Name: named},
			}
			if fits(node) != want[i] {
				t.Errorf("%s, with the name proven %v: want %v", target, named, want[i])
			}
		}
	}
}

func TestALimitNeverWidens(t *testing.T) {
	for _, limit := range []string{"db", "* or db", "x) or (db", "not web limit db", "or db"} {
		if fits, err := match.ParseTarget(match.Limit("web", limit)); err == nil && fits(match.Subject{Name: "db"}) {
			t.Errorf("the limit %q reaches db", limit)
		}
	}
}

func TestNoTargetProvesANodeOfWhichNothingIsProven(t *testing.T) {
	for _, target := range []string{
		"*", "not *", "not not *", "?*", "E@.*", "not x", "not G@a:b", "* or x", "* limit *",
	} {
		fits, err := match.ParseTarget(target)
		if err != nil || fits(match.Subject{Name: "web-1", Proof: &match.Proof{}}) {
			t.Errorf("%s proves the node, or fails: %v", target, err)
		}
	}
}

func TestTargetsReadFacts(t *testing.T) {
	facts := map[string]string{"os": "debian", "ipv4": "127.0.0.1 10.0.0.7", "cpuarch": "x86_64"}
	node := match.Subject{Name: "web-1", Facts: facts, Labels: map[string]string{"cpuarch": "arm"}}
	for target, want := range map[string]bool{
		"G@os:Debian": true, "not G@os:debian": false, "not G@os:ubuntu": true, "G@ipv4:10.0.*": true,
		"G@cpuarch:arm": true, "G@cpuarch:x86*": false, "G@id:web-*": true, "not G@role:db": true,
		"G@osrelease:*": false, "not G@osrelease:12": false, // a fact that the node has not reported decides nothing
	} {
		if fits, err := match.ParseTarget(target); err != nil || fits(node) != want {
			t.Errorf("%s: want %v (%v)", target, want, err)
		}
	}
}
