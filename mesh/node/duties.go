package node

import (
	"context"
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/core"
	"opsmesh/mesh/consensus"
	"opsmesh/mesh/leader"
	"opsmesh/mesh/link"
	"opsmesh/mesh/port"
)

// dutyPatience is how long a server that is stopping lets its duties end the programs that they started.
const dutyPatience = 2 * time.Second

// lead does what only the leader does, for one term.
func (s *server) lead(term context.Context) {
	s.placeHold(term)
	s.hub.Store(link.NewHub(term, s.consensus, s.replica, s.credentials, s.root, s.authority, s.config.Log))
	s.replica.Touch(consensus.TopicLeader)
	stopped := s.duties().Run(term)
	s.hub.Store(nil)
	if s.life.Err() != nil {
		select {
		case <-stopped:
		case <-time.After(dutyPatience):
		}
	}
}

func (s *server) duties() *leader.Leader {
	return &leader.Leader{
		Cluster: s.consensus, Replica: s.replica, Root: s.root, MeshID: string(s.credentials.Pin),
		Scratch: s.path(scratchFolder), Retention: s.config.Retention, Log: s.config.Log,
	}
}

// placeHold puts the mesh on hold if the server was started for that. It does so once, so that a release lasts.
func (s *server) placeHold(ctx context.Context) {
	command := fsm.PlaceHold.With(s.identity.Name)
	command.Key = core.NewKey("hold", s.claims.Boot)
	for s.config.Hold && !s.holdPlaced.Load() {
		if _, err := s.consensus.Submit(ctx, command); err == nil {
			s.holdPlaced.Store(true)
		} else if !port.Pause(ctx, 20*time.Millisecond) {
			return
		}
	}
}
