package consensus

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"pgregory.net/rapid"

	"opsmesh/fsm/fsmtest"
)

func TestALargeEntryIsWrittenOnce(t *testing.T) {
	const entries, size = 20, 256 << 10
	log, err := openLogFile(filepath.Join(t.TempDir(), logFileName))
	fsmtest.Equal(t, "error", err, nil)
	defer log.Close()
	for index := range uint64(entries) {
		fsmtest.Equal(t, "error", log.StoreLog(&raft.Log{Index: index + 1, Term: 1, Data: make([]byte, size)}), nil)
	}
	if stats := log.Stats().TxStats; stats.GetPageAlloc() > entries*size*5/4 {
		t.Errorf("%d bytes were written for %d", stats.GetPageAlloc(), entries*size)
	}
}

// The log begins without spacers, and is then appended to, cut at either end and reopened.
func TestLogFileHoldsWhatAPlainListWould(t *testing.T) {
	dir := t.TempDir()
	fsmtest.Property(t, func(t *rapid.T) {
		path := filepath.Join(dir, logFileName)
		defer os.Remove(path)
		old, err := raftboltdb.NewBoltStore(path)
		fsmtest.Equal(t, "error", err, nil)
		var held []*raft.Log
		next := uint64(1)
		grow := func(log raft.LogStore) {
			for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{1, spacedBytes}), 0, 3).Draw(t, "sizes") {
				held, next = append(held, &raft.Log{Index: next, Term: 1, Data: make([]byte, size)}), next+1
				fsmtest.Equal(t, "error", log.StoreLog(held[len(held)-1]), nil)
			}
		}
		grow(old)
		fsmtest.Equal(t, "error", old.SetUint64(denseKey, next-1), nil)
		fsmtest.Equal(t, "error", old.Close(), nil)
		for range 3 {
			log, err := openLogFile(path)
			fsmtest.Equal(t, "error", err, nil)
			grow(log)
			if cut := rapid.IntRange(0, len(held)).Draw(t, "cut"); cut < len(held) && rapid.Bool().Draw(t, "tail") {
				fsmtest.Equal(t, "error", log.DeleteRange(held[cut].Index, next-1), nil)
				held, next = held[:cut], held[cut].Index
			} else if cut > 0 {
				fsmtest.Equal(t, "error", log.DeleteRange(held[0].Index, held[cut-1].Index), nil)
				held = held[cut:]
			}
			expectEntries(t, log, held, next)
			fsmtest.Equal(t, "error", log.Close(), nil)
		}
	})
}

func expectEntries(t *rapid.T, log raft.LogStore, held []*raft.Log, next uint64) {
	var ends, want [2]uint64
	ends[0], _ = log.FirstIndex()
	ends[1], _ = log.LastIndex()
	if len(held) > 0 {
		want = [2]uint64{held[0].Index, next - 1}
	}
	fsmtest.Equal(t, "first and last", ends, want)
	for _, stored := range held {
		var entry raft.Log
		fsmtest.Equal(t, "error", log.GetLog(stored.Index, &entry), nil)
		fsmtest.Equal(
			t,
			"index and size",
			[2]int{int(entry.Index), len(entry.Data)},
			[2]int{int(stored.Index), len(stored.Data)},
		)
	}
	fsmtest.Equal(t, "the next entry", log.GetLog(next, new(raft.Log)), raft.ErrLogNotFound)
}
