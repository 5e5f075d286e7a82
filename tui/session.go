package tui

import (
	"cmp"
	"context"
	"slices"

	"opsmesh/mesh/client"
	"opsmesh/mesh/schema"
	"opsmesh/tui/live"
	"opsmesh/tui/screen"
	"opsmesh/tui/text"
	"opsmesh/tui/ui"
)

// session is the console's connection to one mesh, and its screens.
type session struct {
	*ui.Env
	*screen.Set
	close func()
}

func newSession(ctx context.Context, mesh *client.Client, status schema.Status, name string, readOnly bool) *session {
	ctx, cancel := context.WithCancel(ctx)
	env := ui.NewEnv(ctx, mesh, live.NewState(status))
	env.Name, env.ReadOnly = cmp.Or(name, text.Head(status.Mesh, 8)), readOnly
	s := &session{Env: env, Set: screen.NewSet(env), close: func() {
		cancel()
		mesh.Close()
	}}
	s.Open(s.Tabs[0])
	s.listen(live.Follow(ctx, mesh))
	return s
}

func (s *session) listen(feed *live.Feed) {
	ui.Go(s.Env, func(ctx context.Context) ([]live.Batch, error) { return feed.Next(ctx), nil }, func(batches []live.Batch, _ error) {
		if s.Apply(batches); s.Missed != nil {
			s.Refuse("Some events were missed: " + s.Missed.Error())
			s.Missed = nil
		}
		s.listen(feed)
	})
}

// path gives the tab that the user is in, and the screens from that tab onwards.
func (s *session) path() (tab int, screens []ui.Screen) {
	trail := s.Trail()
	for i, screen := range slices.Backward(trail) {
		if tab := slices.Index(s.Tabs, screen); tab >= 0 {
			return tab, trail[i:]
		}
	}
	return 0, trail
}

func (s *session) turn(by int) {
	tab, _ := s.path()
	s.Open(s.Tabs[(tab+by+len(s.Tabs))%len(s.Tabs)])
}
