package consensus

import (
	"context"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger passes the library's messages on as debug detail: they repeat with every heartbeat, and name servers
// by id. What an operator needs is logged by this package.
func raftLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	if log.Enabled(context.Background(), slog.LevelDebug) {
		logger.RegisterSink(debugSink{log})
	}
	return logger
}

type debugSink struct{ log *slog.Logger }

func (s debugSink) Accept(_ string, _ hclog.Level, message string, args ...any) {
	s.log.Debug("raft: "+message, args...)
}
