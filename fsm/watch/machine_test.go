package watch_test

import (
	"fmt"
	"testing"

	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/watch"
)

func TestAKeyThatIsNoLongerWatchedIsForgotten(t *testing.T) {
	const book = `{name: r, target: a, sources: [{opsmesh.metadata: {endpoint: "http://127.0.0.1:1", watch: [%s]}}],
  rules: [{name: n, condition: true, action: {none: }}]}`
	r := fsmtest.New(t, "a")
	r.Apply(fmt.Sprintf(book, "{key: kept}, {key: dropped}"))
	node, _ := r.Nodes.Get("a")
	seqs := map[string]uint64{}
	for _, key := range []string{"kept", "dropped"} {
		notice := watch.Notice{Subject: key, Data: []byte(`{"meta":{"rulebook":"r"}}`)}
		fsmtest.Equal(t, "error", r.Watches.Take("a", r.Watches.Of(node)[0].Key, notice), nil)
		seqs[key] = r.Ledger.Head().LastSeq
	}
	r.Apply(fmt.Sprintf(book, "{key: kept}"))
	r.Restart()
	for key, seq := range seqs {
		fsmtest.Equal(t, key, r.Watches.Latest("r", watch.MetadataPrefix+"a/"+key, seq), key == "kept")
	}
}
