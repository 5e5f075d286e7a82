//go:build !unix

package runner

import (
	"context"
	"errors"
)

var errNoShell = errors.New("shell steps need a Unix system")

func spawn(string, string, []string, []string) (*process, error) { return nil, errNoShell }

func adopt(context.Context, string) *process {
	p := &process{sessions: func() []int { return nil }, ended: make(chan struct{})}
	close(p.ended)
	return p
}

func closeOutput(string) {}

func (*process) stop() {}
