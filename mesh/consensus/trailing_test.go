package consensus

import (
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"opsmesh/fsm/fsmtest"
)

func grow(log *trailing, entries int, size int64) {
	for range entries {
		log.add(log.last+1, size)
	}
}

func TestTheLogIsBoundedByEntriesAndByBytes(t *testing.T) {
	var log trailing
	grow(&log, 10_000, 100)
	fsmtest.Equal(t, "small entries", log.entries(4096, time.Now()), 4096)
	grow(&log, 1024, 1<<20)
	fsmtest.Equal(t, "entries of 1 MiB", log.entries(4096, time.Now()), 112)
	grow(&log, 10_000, 100)
	fsmtest.Equal(t, "small ones again", log.entries(4096, time.Now()), 4096)
}

func TestEntriesAfterASnapshotThatIsSentAreKept(t *testing.T) {
	for name, c := range map[string]struct {
		size          int64
		outcome       error
		during, after uint64
	}{
		"it arrives":           {1 << 20, nil, 1008, 1008},
		"it fails":             {1 << 20, errors.New("lost"), 1008, 8},
		"the entries are more": {1 << 10, nil, 8, 8},
	} {
		log := trailing{sent: map[raft.ServerID]sentSnapshot{}}
		grow(&log, 50, 100)
		fsmtest.Equal(t, name, log.sending("peer", 50, c.size, func() error {
			grow(&log, 1000, 100)
			fsmtest.Equal(t, name+": on the way", log.entries(8, time.Now().Add(time.Hour)), c.during)
			return c.outcome
		}), c.outcome)
		fsmtest.Equal(t, name+": just after", log.entries(8, time.Now()), c.after)
		fsmtest.Equal(t, name+": later", log.entries(8, time.Now().Add(2*catchUp)), 8)
	}
}
