//go:build faults

package consensus

import (
	"os"
	"strings"
	"time"
)

// now is the leader's clock, which the fault suite can make jump without touching the machine's.
func now() time.Time {
	text, _ := os.ReadFile(os.Getenv("OPSMESH_CLOCK_OFFSET_FILE"))
	offset, _ := time.ParseDuration(strings.TrimSpace(string(text))) // no file is no offset
	return time.Now().Add(offset)
}
