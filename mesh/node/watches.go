package node

import (
	"context"
	"path/filepath"

	"opsmesh/engines/beacon"
	"opsmesh/engines/metadata"
	"opsmesh/engines/source"
	"opsmesh/fsm/watch"
)

const playbooksFolder = "playbooks"

// keepWatch gives each kind of watch to its engine.
func (n *Node) keepWatch(ctx context.Context, w watch.Watch, out watch.Outlet) {
	switch s := w.Source; {
	case w.Beacon != nil:
		beacon.Run(ctx, n.identity.Name, w.Beacon, out)
	case s.Metadata != nil:
		cache := filepath.Join(n.path(playbooksFolder), w.Rulebook)
		metadata.Watcher{Config: s.Metadata, Node: n.identity.Name, Rulebook: w.Rulebook, CacheDir: cache, Out: out}.Run(ctx)
	case s.Webhook != nil:
		source.Webhook(ctx, s.Webhook, out)
	case s.Generic != nil:
		source.Generic(ctx, s.Generic, out)
	case s.Range != nil:
		source.Range(ctx, s.Range, out)
	}
}
