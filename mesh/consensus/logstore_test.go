package consensus

import (
	"testing"

	"github.com/hashicorp/raft"

	"opsmesh/fsm/fsmtest"
)

// logOf holds entries 1 to 1000, of term 1.
func logOf(t *testing.T, snapshot *raft.SnapshotMeta, failure *error) checkedLog {
	log := checkedLog{
		LogStore: raft.NewInmemStore(),
		fail:     func(err error) { *failure = err },
		snapshot: func() *raft.SnapshotMeta { return snapshot },
	}
	for index := range uint64(1000) {
		fsmtest.Equal(t, "error", log.StoreLog(&raft.Log{Index: index + 1, Term: 1, Data: []byte("entry")}), nil)
	}
	return log
}

func TestDamagedEntryStopsTheServer(t *testing.T) {
	var failure error
	var entry raft.Log
	log := logOf(t, nil, &failure)
	fsmtest.Equal(t, "error", log.LogStore.GetLog(7, &entry), nil)
	entry.Data[0] ^= 1
	fsmtest.Refuses(t, log.GetLog(7, &entry), "checksum")
	fsmtest.Refuses(t, failure, "entry 7 of the Raft log is damaged")
}

func TestOnlyALogThatASnapshotSupersedesIsCleared(t *testing.T) {
	for _, c := range []struct {
		snapshot    *raft.SnapshotMeta
		first, last uint64
	}{
		{nil, 1, 1000},
		{&raft.SnapshotMeta{Index: 500, Term: 1}, 1, 1000}, // its tail may have been acknowledged
		{&raft.SnapshotMeta{Index: 500, Term: 2}, 0, 0},
		{&raft.SnapshotMeta{Index: 1000, Term: 2}, 0, 0},
		{&raft.SnapshotMeta{Index: 2000, Term: 2}, 0, 0},
	} {
		log := logOf(t, c.snapshot, new(error))
		fsmtest.Equal(t, "error", log.dropSuperseded(), nil)
		first, _ := log.FirstIndex()
		last, _ := log.LastIndex()
		fsmtest.Equal(t, "entries", [2]uint64{first, last}, [2]uint64{c.first, c.last})
	}
}

func TestHeartbeatsGoThroughTheMainLoopAndPreVoteStaysOn(t *testing.T) {
	var network raft.Transport = &transport{} // passing the handler on would dereference nil
	network.SetHeartbeatHandler(func(raft.RPC) { t.Error("the fast path was used") })
	_, preVotes := network.(raft.WithPreVote)
	fsmtest.Equal(t, "pre-vote", preVotes, true)
}
