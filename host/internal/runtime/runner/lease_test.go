package runner

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
)

var errLapsed = errors.New("the lease has run out")

type leased struct {
	store.Store
	lapsed atomic.Bool
}

func (l *leased) Held() error {
	if l.lapsed.Load() {
		return errLapsed
	}
	return nil
}

func TestNothingIsAcknowledgedWithoutTheLease(t *testing.T) {
	live(t, "", "", func(t *testing.T, w *world) {
		cfg := w.config()
		s := &leased{Store: cfg.Store}
		cfg.Store = s
		r, result := w.newRunner(cfg), make(chan error, 1)
		go func() { result <- r.Run(t.Context()) }()
		w.feed(5, 0)
		s.lapsed.Store(true)
		w.feed(5, 0) // These change nothing, so they would need no commit.
		if acked, _ := w.counts(); acked != 5 {
			t.Fatalf("%d acknowledged, want 5", acked)
		}
		if err := <-result; !errors.Is(err, errLapsed) {
			t.Errorf("Run: %v", err)
		}
	})
}
