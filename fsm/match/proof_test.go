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
	} {
		fits, err := match.ParseTarget(target)
		if err != nil {
			t.Fatal(err)
		}
		for i, named := range []bool{false, true} {
			if fits(match.Subject{Name: "web-1", Labels: map[string]string{"role": "web"}, Proof: &match.Proof{Name: named}}) != want[i] {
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
