package runner

import (
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

func TestARetryWaitsAsLongAsTheReceiverAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := retrier{log: slog.New(slog.DiscardHandler)}
		for asked, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, time.Hour: stream.MaxDelay} {
			began := time.Now()
			<-r.failed(stream.RetryAfter(errors.New("busy"), asked))
			must.Equal(t, time.Since(began), want)
			must.Equal(t, r.lastError(), "busy")
		}
	})
}
