package node

import (
	"context"
	"time"

	"opsmesh/engines/webhook"
	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/fsm/cursor"
	"opsmesh/fsm/event"
	"opsmesh/fsm/spec"
	"opsmesh/fsm/subscription"
	"opsmesh/mesh/port"
	"opsmesh/mesh/replica"
	"opsmesh/mesh/store"
)

// deliverEvents runs a deliverer for each subscription, and a new one after each edit.
func (s *server) deliverEvents(term context.Context) {
	supervise(term, s.replica, subscription.Topic, func(state *fsm.State) map[uint64]string {
		names := map[uint64]string{}
		for _, status := range state.Subscriptions.List() {
			names[status.Generation] = status.Name
		}
		return names
	}, func(ctx context.Context, name string) {
		for {
			d := replica.Read(s.replica, func(state *fsm.State) *webhook.Deliverer { return s.deliverer(state, name) })
			if d == nil || d.Run(ctx) == nil || !port.Pause(ctx, time.Second) {
				return
			}
		}
	})
}

func (s *server) deliverer(state *fsm.State, name string) *webhook.Deliverer {
	status, exists := state.Subscriptions.Get(name)
	if !exists || status.Retired {
		return nil
	}
	resource, _ := state.Catalog.Get(spec.KindSubscription, name) // a status lives as long as its resource
	place, _ := state.Cursors.Get(subscription.Cursor(name))
	return &webhook.Deliverer{Mesh: subscriberMesh{s}, MeshID: string(s.credentials.Pin), Subscription: resource.Subscription, Status: status, Cursor: place}
}

// subscriberMesh is a server as a deliverer sees it.
type subscriberMesh struct{ *server }

func (m subscriberMesh) Events(seq uint64, wanted func(string) bool) ([]event.Event, uint64, error) {
	return m.replica.EventsAfter(seq, wanted)
}

func (m subscriberMesh) Await(ctx context.Context, seq uint64) { m.replica.AwaitEventAfter(ctx, seq) }

func (m subscriberMesh) DeadLetter(name string, seq uint64) (first subscription.DeadLetter, found bool, err error) {
	if err := m.replica.Flush(); err != nil {
		return first, false, err
	}
	keys := store.Range{Prefix: subscription.Prefix(name), After: subscription.Prefix(name) + core.NumberKey(seq)}
	err = replica.Scan(m.replica, subscription.DeadLetters, keys, func(_ string, letter subscription.DeadLetter) bool {
		first, found = letter, true
		return false
	})
	return first, found, err
}

func (m subscriberMesh) Secret(name string) (string, error) {
	sealed, err := replica.Lookup(m.replica, func(state *fsm.State) (spec.Vars, error) { return state.Secrets.Resolve(map[string]string{name: name}) })
	return m.root.OpenText(sealed[name]), err
}

func (m subscriberMesh) Record(ctx context.Context, progress subscription.Progress) (cursor.Cursor, error) {
	return insist(ctx, m.server, fsm.RecordDelivery, progress)
}
