package leader

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/fsmtest"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/retention"
)

// brokenCluster panics at the first command, and is then stuck in the next, whatever its context says.
type brokenCluster struct {
	Cluster
	calls   chan struct{}
	unstuck chan struct{}
}

func (c brokenCluster) Submit(context.Context, fsm.Command) (fsm.Outcome, error) {
	c.calls <- struct{}{}
	if len(c.calls) == 1 {
		panic("a bug")
	}
	<-c.unstuck
	return fsm.Outcome{}, context.Canceled
}

func TestADutyOutlivesAPanicAndDelaysNoLaterTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := replica.Open(filepath.Join(t.TempDir(), "state.db"))
		fsmtest.Equal(t, "error", err, nil)
		defer r.Close()
		rig := fsmtest.New(t)
		rig.Now = time.Now()
		fsmtest.Must(rig, fsm.RetireGossipKey, fsm.None{})
		for i, entry := range rig.Log {
			_, err := r.Apply(uint64(i+1), entry)
			fsmtest.Equal(t, "error", err, nil)
		}
		cluster := brokenCluster{calls: make(chan struct{}, 10), unstuck: make(chan struct{})}
		l := &Leader{
			Cluster: cluster, Replica: r, Scratch: t.TempDir(), Retention: retention.Default,
			Log: slog.New(slog.DiscardHandler),
		}
		term, end := context.WithTimeout(t.Context(), restartDelay+time.Second)
		defer end()
		stopped := l.Run(term)
		fsmtest.Equal(t, "tries", len(cluster.calls), 2)
		synctest.Wait()
		select {
		case <-stopped:
			t.Error("the duty that is stuck counts as stopped")
		default:
		}
		close(cluster.unstuck)
		<-stopped
		fsmtest.Equal(t, "tries after the term", len(cluster.calls), 2)
	})
}
