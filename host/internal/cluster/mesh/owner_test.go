package mesh

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

// A tenure can end just as its last commit is acknowledged. That news must not pass for the next commit's.
func TestACommitAfterTheEndFails(t *testing.T) {
	k := new(keeper)
	k.life, k.fail = context.WithCancelCause(t.Context())
	ended := &tenure{keeper: k, acked: make(chan struct{}, 1)}
	ended.life, ended.end = context.WithCancelCause(k.life)
	ended.expires.Store(new(time.Time))
	k.fail(errResigned)
	for range 64 {
		chans.Nudge(ended.acked)
		if err := ended.Commit(nil); !errors.Is(err, errResigned) {
			t.Fatalf("the commit's answer is %v", err)
		}
	}
}

func TestStateThatWasMigratedAwayIsNotTakenUp(t *testing.T) {
	n := &Member{dir: t.TempDir(), log: slog.New(slog.DiscardHandler)}
	dir := n.dir + "/p"
	s, err := store.Open(dir)
	if err == nil {
		err = errors.Join(s.Commit([]store.Change{{Key: store.Manifests.Key(), Value: []byte{1}}}), s.Close(),
			ownership.Update(dir, func(m *ownership.Mark) error {
				m.Out = &ownership.Departure{Stage: "left"}
				return nil
			}))
	}
	must.OK(t, err)
	if _, err := openKeeper(n, "p"); err == nil || !strings.Contains(err.Error(), "`brume migrate` has given") {
		t.Errorf("opening it: %v", err)
	}
}
