package runner

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/brume-edge/brume/host/internal/base/retry"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	firstPause = 50 * time.Millisecond
	maxPause   = 5 * time.Second
	// remindEvery is how often a failure that goes on is logged again.
	remindEvery = time.Minute
	// A new failure is logged sooner, but not more often than this.
	logAtMostEvery = 2 * time.Second
)

// A retrier backs off from something that fails, and logs the failures without flooding.
type retrier struct {
	log  *slog.Logger
	what string

	// backoff is nil while all is well.
	backoff            backoff.BackOff
	failedAt, loggedAt time.Time
	// logged is the failure that was logged last, or "" once a recovery has been.
	logged string
	// current is the last error, while it lasts. Any goroutine may read it.
	current atomic.Pointer[string]
}

// failed records a failure and returns when to try again.
func (r *retrier) failed(err error) <-chan time.Time {
	text, now := err.Error(), time.Now()
	r.current.Store(&text)
	if since := now.Sub(r.loggedAt); since >= remindEvery || since >= logAtMostEvery && text != r.logged {
		r.log.Warn(r.what+"; trying again", "error", text)
		r.loggedAt, r.logged = now, text
	}
	// An input with no records never reports a success, so a long time without a failure counts as one.
	if r.backoff == nil || now.Sub(r.failedAt) > 4*maxPause {
		r.backoff = retry.Backoff(firstPause, maxPause)
	}
	r.failedAt = now
	return time.After(max(r.backoff.NextBackOff(), stream.Delay(err)))
}

func (r *retrier) succeeded() {
	if r.backoff == nil {
		return
	}
	if r.logged != "" {
		r.log.Info("working again")
	}
	r.backoff, r.logged = nil, ""
	r.current.Store(nil)
}

func (r *retrier) lastError() string {
	if text := r.current.Load(); text != nil {
		return *text
	}
	return ""
}
