package membership

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// A raftLog passes Raft's lines on at the debug level, since Raft calls every missed heartbeat an error. Only errors of
// the disk stay errors.
type raftLog struct {
	hclog.Logger
	log *slog.Logger
}

func raftLogger(log *slog.Logger) hclog.Logger { return raftLog{hclog.NewNullLogger(), log} }

func (l raftLog) Info(message string, args ...any)  { l.write(message, args) }
func (l raftLog) Warn(message string, args ...any)  { l.write(message, args) }
func (l raftLog) Error(message string, args ...any) { l.write(message, args) }

func (l raftLog) write(message string, args []any) {
	level := slog.LevelDebug
	for _, arg := range args {
		if err, ok := arg.(error); ok && errors.As(err, new(*fs.PathError)) {
			level = slog.LevelError
		}
	}
	l.log.Log(context.Background(), level, "raft: "+message, args...)
}
