package consensus

import (
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"opsmesh/mesh/store"
)

const (
	logFileName = "raft.db"

	// bbolt splits no leaf of four records or fewer, however large they are, and every append rewrites the last leaf.
	// Four empty records behind a large entry get it a leaf of its own, so that it is written once and not five times.
	spacers     = 4
	spacedBytes = 4 << 10
)

var denseKey = []byte("Dense")

// logFile is the log on disk, with keys that leave room for spacers between the entries.
type logFile struct {
	*raftboltdb.BoltStore
	// dense is the last index that is its own key. Some data folders of format 2 note one.
	dense uint64
}

func openLogFile(path string) (*logFile, error) {
	f := &logFile{}
	err := store.Guard(func() (err error) {
		options := raftboltdb.Options{
			Path:                    path,
			BoltOptions:             store.Options(store.LargeMap),
			MsgpackUseNewTimeFormat: true,
		}
		if f.BoltStore, err = raftboltdb.New(options); err != nil {
			return err
		}
		f.dense, _ = f.GetUint64(denseKey) // a log without one has spacers from its start
		return nil
	})
	if err != nil {
		return nil, store.Unopened(path, err)
	}
	return f, nil
}

func (f *logFile) key(index uint64) uint64 {
	return index + (max(index, f.dense)-f.dense)*spacers
}

// index gives the entry that a key, or the spacer with that key, belongs to.
func (f *logFile) index(key uint64) uint64 {
	return min(key, f.dense) + (max(key, f.dense)-f.dense)/(1+spacers)
}

func (f *logFile) FirstIndex() (uint64, error) {
	key, err := f.BoltStore.FirstIndex()
	return f.index(key), err
}

func (f *logFile) LastIndex() (uint64, error) {
	key, err := f.BoltStore.LastIndex()
	return f.index(key), err
}

func (f *logFile) GetLog(index uint64, entry *raft.Log) error {
	err := f.BoltStore.GetLog(f.key(index), entry)
	entry.Index = f.index(entry.Index)
	return err
}

func (f *logFile) StoreLog(entry *raft.Log) error { return f.StoreLogs([]*raft.Log{entry}) }

func (f *logFile) StoreLogs(entries []*raft.Log) error {
	var records []*raft.Log
	for _, entry := range entries {
		record := new(*entry)
		record.Index, records = f.key(entry.Index), append(records, record)
		spaced := len(entry.Data) >= spacedBytes && entry.Index > f.dense
		for key := record.Index + 1; spaced && key <= record.Index+spacers; key++ {
			records = append(records, &raft.Log{Index: key})
		}
	}
	return f.BoltStore.StoreLogs(records)
}

func (f *logFile) DeleteRange(from, to uint64) error {
	return f.BoltStore.DeleteRange(f.key(from), f.key(to+1)-1)
}
