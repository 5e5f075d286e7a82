//go:build !unix

package runner

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

var errNoShell = errors.New("shell steps need a Unix system")

func spawn(string, string, []string, []string, *account) (*process, error) { return nil, errNoShell }

func openLent(string, string) (*os.File, error) { return nil, errNoShell }

func ownerOf(fs.FileInfo) (uid, gid int) { return -1, -1 }

func adopt(context.Context, string) *process {
	p := &process{sessions: func() []int { return nil }, ended: make(chan struct{})}
	close(p.ended)
	return p
}

func closeOutput(string) {}

func (*process) stop() {}
