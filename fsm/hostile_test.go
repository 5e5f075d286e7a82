package fsm_test

import (
	"testing"

	"pgregory.net/rapid"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/fsm/fsmtest"
	"opsmesh/fsm/task"
)

// A panic in Apply would stop every server, and stop it again at each start.
func TestNoInputPanics(t *testing.T) {
	fsmtest.Property(t, func(t *rapid.T) {
		r := fsmtest.New(t, agents...)
		r.Apply(everyKind)
		all := actions(r)
		lie := func(t *rapid.T) {
			if tasks := r.Pending(); len(tasks) > 0 {
				r.Report(rapid.SampledFrom(tasks).Draw(t, "task"), rapid.Make[task.Report]().Draw(t, "report"))
			}
		}
		all["lie1"], all["lie2"], all["lie3"] = lie, lie, lie
		logged := func(t *rapid.T) fsm.Command {
			entry, _ := core.Decode[fsm.Entry](rapid.SampledFrom(r.Log).Draw(t, "entry"))
			return entry.Commands[0]
		}
		all["mismatch"] = func(t *rapid.T) { r.Commit(fsm.Command{Op: logged(t).Op, Body: logged(t).Body}) }
		all["blank"] = func(t *rapid.T) { r.Commit(fsm.Command{Op: logged(t).Op, Body: core.Encode(fsm.None{})}) }
		for range 3 {
			t.Repeat(all)
		}
		r.Restart()
		for i, e := range r.Events {
			fsmtest.Equal(t, "seq", e.Seq, uint64(i+1))
		}
	})
}
