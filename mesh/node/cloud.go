package node

import (
	"context"

	"opsmesh/engines/openstack"
	"opsmesh/fsm"
	"opsmesh/fsm/ipqueue"
	"opsmesh/mesh/replica"
)

func (s *server) tendClouds(term context.Context) {
	changes := s.replica.Watch(ipqueue.TopicChores)
	defer changes.Close()
	openstack.Run(term, choreBoard{s}, changes.C)
}

// choreBoard is a server as the OpenStack engine sees it.
type choreBoard struct{ *server }

func (b choreBoard) Chores() map[ipqueue.Chore]ipqueue.Intent {
	return replica.Read(b.replica, func(state *fsm.State) map[ipqueue.Chore]ipqueue.Intent { return state.Addresses.Chores() })
}

func (b choreBoard) Tell(ctx context.Context, news ipqueue.News) error {
	return b.consensus.Propose(ctx, fsm.ReportCloudChore.With(news))
}

func (host) FreeAddresses(ctx context.Context, port ipqueue.Port) ([]string, error) {
	return new(openstack.Clouds).Free(ctx, port)
}
