package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"opsmesh/mesh/store"
)

// deleteAtOnce keeps each truncating transaction short, since appends and heartbeats wait behind it.
const deleteAtOnce = 256

// checkedLog adds a checksum to each stored entry, and stops the server when its log cannot be trusted.
type checkedLog struct {
	raft.LogStore
	fail func(error)
	// snapshot describes the latest snapshot, or is nil.
	snapshot func() *raft.SnapshotMeta
}

func checksum(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(
		binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index),
		entry.Term,
	)
	return binary.BigEndian.AppendUint32(nil, store.Checksum(0, head, entry.Data))
}

func (l checkedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l checkedLog) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = checksum(entry)
	}
	defer store.Watchdog("the Raft log", l.fail)()
	return l.fatal("writing the Raft log", store.Guard(func() error { return l.LogStore.StoreLogs(summed) }))
}

func (l checkedLog) GetLog(index uint64, entry *raft.Log) error {
	err := store.Guard(func() error { return l.LogStore.GetLog(index, entry) })
	if errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	if err == nil && (entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry))) {
		err = errors.New("its checksum is wrong")
	}
	entry.Extensions = nil
	if err != nil {
		return l.fatal(fmt.Sprintf("entry %d of the Raft log is damaged", index), err)
	}
	return nil
}

// DeleteRange removes the log's old end piecemeal. A conflicting tail must go at once, or a crash would leave a gap.
func (l checkedLog) DeleteRange(from, to uint64) error {
	last, err := l.LastIndex()
	for ; err == nil && to < last && to-from >= deleteAtOnce; from += deleteAtOnce {
		err = l.LogStore.DeleteRange(from, from+deleteAtOnce-1)
	}
	if err == nil {
		err = l.LogStore.DeleteRange(from, to)
	}
	return l.fatal("truncating the Raft log", err)
}

// IsMonotonic has Raft clear the log after it installs a snapshot, if that has left the whole log behind. Entries
// that were never committed would otherwise stay, and could later be sent to others.
func (l checkedLog) IsMonotonic() bool {
	last, err := l.LastIndex()
	meta := l.snapshot()
	return err == nil && meta != nil && last < meta.Index
}

// contradictsSnapshot reports whether the log holds another entry at the snapshot's index. Raft would refuse all that
// follows, and be sent the snapshot again for ever (hashicorp/raft#697).
func (l checkedLog) contradictsSnapshot() bool {
	var entry raft.Log
	meta := l.snapshot()
	return meta != nil && l.GetLog(meta.Index, &entry) == nil && entry.Term != meta.Term
}

// dropSuperseded clears a log that a snapshot has replaced. It must be called before Raft starts.
func (l checkedLog) dropSuperseded() error {
	first, firstErr := l.FirstIndex()
	last, err := l.LastIndex()
	if err = errors.Join(err, firstErr); err != nil || last == 0 || (!l.IsMonotonic() && !l.contradictsSnapshot()) {
		return err
	}
	return l.DeleteRange(first, last)
}

func (l checkedLog) fatal(doing string, err error) error {
	if err != nil {
		err = fmt.Errorf("%s: %w", doing, err)
		l.fail(err)
	}
	return err
}
