package link

import (
	"bytes"
	"maps"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/conceal"
	"opsmesh/fsm/core"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/watch"
)

// vet keeps out of the log a node's bad JSON, its secrets, the times that can be read but not written, and what a
// server of the mesh's level would drop.
func vet(letters []fsm.Letter, seal conceal.Sealer, level uint64) []fsm.Letter {
	for _, letter := range letters {
		if result := letter.Report.Result; result != nil {
			if _, err := result.Started.MarshalText(); err != nil || level < fsm.LevelStarted {
				result.Started = time.Time{}
			}
		}
		e := letter.Event
		if e == nil {
			continue
		}
		e.At = time.Time{}
		data, err := spec.CheckEventData(e.Data)
		if err == nil {
			data, err = conceal.Admit(data, seal, e.Secret...)
		}
		if e.Data, e.Fault = data, ""; err != nil {
			e.Data, e.Fault = nil, err.Error()
		}
	}
	return letters
}

// watchesTold is what a node was last told to watch, and what that depended on.
type watchesTold struct {
	revision uint64
	labels   roster.Labels
	works    bool
	encoded  []byte
}

// news returns the node's watches if they have changed. It runs at every change to the node's tasks, so it first
// looks at whether they can have.
func (t *watchesTold) news(watches *watch.Machine, node roster.Node) *[]watch.Watch {
	if t.encoded != nil && t.revision == watches.Revision() && t.works == node.Works() && maps.Equal(t.labels, node.Labels) {
		return nil
	}
	current, before := watches.Of(node), t.encoded
	if current == nil {
		current = []watch.Watch{} // so that none is not read as no news
	}
	if *t = (watchesTold{revision: watches.Revision(), labels: node.Labels, works: node.Works(), encoded: core.Encode(current)}); bytes.Equal(before, t.encoded) {
		return nil
	}
	return &current
}
