package abi

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
	"unicode"
)

// Bounds on what an actor logs, over all of its instances.
const (
	maxLine   = 2048 // bytes
	logBurst  = 100  // lines at once
	logPeriod = 100 * time.Millisecond
)

var logLevels = [...]slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError}

// A guestLog passes on an actor's lines: a burst, and then one each logPeriod.
type guestLog struct {
	out *slog.Logger
	now func() time.Time

	mu sync.Mutex
	// credit is earned as time passes, and each line costs logPeriod of it.
	credit  time.Duration
	last    time.Time
	dropped int64
}

func newGuestLog(out *slog.Logger, now func() time.Time) *guestLog {
	return &guestLog{out: out, now: now, credit: logBurst * logPeriod, last: now()}
}

func (l *guestLog) write(level uint32, message []byte) {
	severity := logLevels[min(level, uint32(len(logLevels)-1))]
	if l.out.Enabled(context.Background(), severity) && l.allow() {
		l.out.Log(context.Background(), severity, oneLine(message), l.takeDropped()...)
	}
}

// flush reports how many lines were dropped since the last one that was logged.
func (l *guestLog) flush() {
	if dropped := l.takeDropped(); dropped != nil {
		l.out.Warn("the actor logged too fast", dropped...)
	}
}

func (l *guestLog) allow() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	l.credit, l.last = min(l.credit+now.Sub(l.last), logBurst*logPeriod), now
	if l.credit < logPeriod {
		l.dropped++
		return false
	}
	l.credit -= logPeriod
	return true
}

func (l *guestLog) takeDropped() (attrs []any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dropped > 0 {
		attrs, l.dropped = []any{slog.Int64("dropped_lines", l.dropped)}, 0
	}
	return attrs
}

// oneLine makes a guest's text short, valid UTF-8, and unable to forge lines or steer a terminal.
func oneLine(text []byte) string {
	line := strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(text[:min(len(text), maxLine)])))
	if len(text) > maxLine {
		line += "…"
	}
	return line
}
