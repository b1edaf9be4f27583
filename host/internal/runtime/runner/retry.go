package runner

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/brume-edge/brume/host/internal/base/retry"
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

	// pauses is nil while all is well.
	pauses backoff.BackOff
	failed time.Time
	logged time.Time
	said   string
	// owed is set until a recovery has been logged.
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
	if t.pauses == nil || now.Sub(t.failed) > 4*maxPause {
		t.pauses = retry.Backoff(firstPause, maxPause)
	}
	t.failed = now
	return time.After(t.pauses.NextBackOff())
}

func (t *trouble) clear() {
	if t.pauses == nil {
		return
	}
	if t.owed {
		t.log.Info("working again")
	}
	t.pauses, t.owed = nil, false
	t.current.Store(nil)
}

func (t *trouble) String() string {
	if text := t.current.Load(); text != nil {
		return *text
	}
	return ""
}
