package consensus

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"opsmesh/fsm/fsmtest"
	"opsmesh/mesh/port"
)

func TestOnlyASnapshotLetsAHeartbeatOfTheSameTermPassABusyRaft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := raft.NewNetworkTransport(streams{Inbox: port.NewInbox(idAddress("self"))}, 1, time.Second, nil)
		defer network.Close()
		tr := &transport{
			NetworkTransport: network, life: t.Context(), inbound: make(chan raft.RPC),
			term: func() uint64 { return 7 },
		}
		answered := func(term uint64) bool {
			answer := make(chan raft.RPCResponse, 1)
			go tr.takeHeartbeat(raft.RPC{Command: &raft.AppendEntriesRequest{Term: term}, RespChan: answer})
			time.Sleep(electionTimeout)
			return len(answer) == 1
		}
		fsmtest.Equal(t, "before the snapshot", answered(7), false)
		<-tr.inbound

		installed := make(chan raft.RPCResponse, 1)
		go tr.take(raft.RPC{Command: &raft.InstallSnapshotRequest{Term: 7}, RespChan: installed})
		snapshot := <-tr.inbound
		fsmtest.Equal(t, "during it", answered(7), true)
		fsmtest.Equal(t, "from an earlier leader", answered(6), false)

		snapshot.Respond(&raft.InstallSnapshotResponse{Success: true}, nil)
		<-installed
		fsmtest.Equal(t, "after it", answered(7), false)
	})
}
