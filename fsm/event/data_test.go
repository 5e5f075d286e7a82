package event_test

import (
	"strings"
	"testing"

	"opsmesh/fsm/event"
)

func TestOnlyDeepNestingIsRefused(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for data, refused := range map[string]bool{
		nested(event.MaxNesting):                    false,
		nested(event.MaxNesting + 1):                true,
		`"` + nested(5000) + `"`:                    false,
		"[" + strings.Repeat("{},", 5000) + "null]": false,
	} {
		if err := event.CheckNesting([]byte(data)); (err != nil) != refused {
			t.Errorf("%.20s of %d bytes: got %v", data, len(data), err)
		}
	}
}
