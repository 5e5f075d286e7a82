package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

// deleteAtOnce keeps each truncating transaction short, since appends and heartbeats wait behind it.
const deleteAtOnce = 256

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checkedLog adds a checksum to each stored entry, and stops the server when its log cannot be trusted.
type checkedLog struct {
	raft.LogStore
	fail func(error)
}

func checksum(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index), entry.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data))
}

func (l checkedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l checkedLog) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = checksum(entry)
	}
	return l.fatal("writing the Raft log", l.LogStore.StoreLogs(summed))
}

func (l checkedLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.LogStore.GetLog(index, entry)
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

func (l checkedLog) fatal(doing string, err error) error {
	if err != nil {
		err = fmt.Errorf("%s: %w", doing, err)
		l.fail(err)
	}
	return err
}
