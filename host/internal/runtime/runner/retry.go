package runner

import (
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	firstPause = 50 * time.Millisecond
	maxPause   = 5 * time.Second
	// remindEvery is how often trouble that goes on is logged again.
	remindEvery = time.Minute
	// Trouble of a new kind is logged sooner, but not more often than this.
	logAtMostEvery = 2 * time.Second
)

// A trouble paces the retries of something that fails, and logs it without flooding.
type trouble struct {
	log  *slog.Logger
	what string

	pause  time.Duration
	failed time.Time
	logged time.Time
	said   string
	// owed says that the log's last word on this is a failure.
	owed bool
	// current is the last error, while it lasts. Any goroutine may read it.
	current atomic.Pointer[string]
}

// note records a failure and returns when to try again.
func (t *trouble) note(err error) <-chan time.Time {
	text, now := err.Error(), time.Now()
	t.current.Store(&text)
	if since := now.Sub(t.logged); since >= remindEvery || since >= logAtMostEvery && (text != t.said || !t.owed) {
		t.log.Warn(t.what+"; trying again", "error", text)
		t.logged, t.said, t.owed = now, text, true
	}
	// An input that is quiet says nothing of its recovery, so a long calm counts as one.
	if now.Sub(t.failed) > 4*maxPause {
		t.pause = 0
	}
	t.pause, t.failed = min(max(2*t.pause, firstPause), maxPause), now
	return time.After(t.pause/2 + rand.N(t.pause/2))
}

func (t *trouble) clear() {
	if t.pause == 0 {
		return
	}
	if t.owed {
		t.log.Info("working again")
	}
	t.pause, t.owed = 0, false
	t.current.Store(nil)
}

func (t *trouble) String() string {
	if text := t.current.Load(); text != nil {
		return *text
	}
	return ""
}
