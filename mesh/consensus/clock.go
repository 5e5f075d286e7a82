//go:build !faults

package consensus

import "time"

// now is the leader's clock.
func now() time.Time { return time.Now() }
