package benthos

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// A stock component logs each failed attempt, about once a second for as long as a
// link is down. In each period, a node logs at most maxMessages different ones, once each.
const (
	logPeriod   = time.Minute
	maxMessages = 10
	maxLogLine  = 2048
)

// A logBridge passes what stock components log to Brume's logger, without secrets or floods.
type logBridge struct {
	log     *slog.Logger
	redact  func(string) string
	onError func(string)

	mu      sync.Mutex
	since   time.Time
	seen    map[string]bool
	skipped int
}

func newLogBridge(log *slog.Logger, redact func(string) string, onError func(string)) *logBridge {
	return &logBridge{log: log, redact: redact, onError: onError, seen: map[string]bool{}}
}

// Benthos's attributes say where a component is in a configuration that the user never wrote.
func (b *logBridge) WithAttrs([]slog.Attr) slog.Handler { return b }
func (b *logBridge) WithGroup(string) slog.Handler      { return b }

// Enabled drops Benthos's debug level, which has a line for every message.
func (b *logBridge) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (b *logBridge) Handle(ctx context.Context, r slog.Record) error {
	message := b.redact(strings.TrimSpace(r.Message))
	if len(message) > maxLogLine {
		message = strings.ToValidUTF8(message[:maxLogLine], "") + "..."
	}
	if r.Level >= slog.LevelError {
		b.onError(message)
	}
	switch skipped, ok := b.admit(message, r.Time); {
	case ok && skipped > 0:
		b.log.Log(ctx, r.Level, message, "skipped", skipped)
	case ok:
		b.log.Log(ctx, r.Level, message)
	}
	return nil
}

// admit reports whether to log a message, and how many were left out since the last one.
func (b *logBridge) admit(message string, now time.Time) (skipped int, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Sub(b.since) >= logPeriod {
		b.since = now
		clear(b.seen)
	}
	if b.seen[message] || len(b.seen) == maxMessages {
		b.skipped++
		return 0, false
	}
	b.seen[message] = true
	skipped, b.skipped = b.skipped, 0
	return skipped, true
}
