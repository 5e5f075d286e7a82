package link

import (
	"bytes"
	"maps"

	"opsmesh/fsm"
	"opsmesh/fsm/conceal"
	"opsmesh/fsm/core"
	"opsmesh/fsm/roster"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/watch"
)

// vet checks and seals a node's events, so that neither bad JSON nor a secret enters the log.
func (s *session) vet(letters []fsm.Letter) []fsm.Letter {
	for _, letter := range letters {
		e := letter.Event
		if e == nil {
			continue
		}
		data, err := spec.CheckEventData(e.Data)
		if err == nil {
			data, err = conceal.Admit(data, s.hub.root.SealValue, e.Secret...)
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
