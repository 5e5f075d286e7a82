package core_test

import (
	"fmt"
	"testing"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/fsm/event"
	"opsmesh/fsm/fsmtest"
)

func publication(source string, ids ...string) fsm.Publication {
	var p event.Packer
	for _, id := range ids {
		p.Add("tag", []byte(id), []byte("0"))
	}
	return fsm.Publication{Source: source, Blocks: p.Blocks()}
}

func TestAnIDIsStoredOnceWithinTheWindow(t *testing.T) {
	r := fsmtest.New(t)
	first := fsmtest.Must(r, fsm.Publish, publication("ann", "x"))
	r.Pass(core.WindowAge - time.Second)
	r.Restart()
	fsmtest.Equal(t, "the repeat's number", fsmtest.Must(r, fsm.Publish, publication("ann", "x")), first)
	fsmtest.Equal(t, "another sender's", fsmtest.Must(r, fsm.Publish, publication("bob", "x")), first+1)
	r.Pass(2 * time.Second)
	fsmtest.Equal(t, "after the window", fsmtest.Must(r, fsm.Publish, publication("ann", "x")), first+2)
	r.Restart()
	fsmtest.Equal(t, "and again", fsmtest.Must(r, fsm.Publish, publication("ann", "x")), first+2)
}

func TestTheWindowIsBoundedByCount(t *testing.T) {
	ledger := core.NewLedger()
	publish := func(ids ...string) uint64 {
		ledger.Advance(time.Unix(1, 0))
		seq, err := ledger.Publish("ann", publication("", ids...).Blocks)
		if err != nil {
			t.Fatal(err)
		}
		return seq
	}
	publish("oldest")
	ids := make([]string, core.WindowKeys-1)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
	}
	publish(ids...)
	fsmtest.Equal(t, "with one key to spare", publish("oldest"), 1)
	publish("one more")
	fsmtest.Equal(t, "pushed out", publish("oldest"), core.WindowKeys+2)
}

func TestAKeyRepeatsTheAnswerAndNotTheChange(t *testing.T) {
	r := fsmtest.New(t)
	command := fsm.Publish.With(publication("ann", ""))
	command.Key, command.Digest = core.NewKey("k"), []byte("request")
	first := r.Commit(command)[0]
	r.Restart()
	fsmtest.Equal(t, "outcome", r.Commit(command)[0], first)
	command.Digest = []byte("another")
	_, err := fsm.Publish.Answer(r.Commit(command)[0])
	fsmtest.Refuses(t, err, "different request")
	fsmtest.Equal(t, "events", len(r.Tagged("tag")), 1)
}

func TestTimeNeverRunsBackwards(t *testing.T) {
	r := fsmtest.New(t)
	before := r.Now
	r.Now = before.Add(-time.Hour)
	fsmtest.Must(r, fsm.Publish, publication("ann", ""))
	fsmtest.Equal(t, "time", r.Tagged("tag")[0].Time, before)
}
