package mesh

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

// A lease can end just as its last commit is acknowledged. That acknowledgement must not count for the next commit.
func TestACommitAfterTheEndFails(t *testing.T) {
	rm := new(replicaManager)
	var end context.CancelCauseFunc
	rm.ctx, end = context.WithCancelCause(t.Context())
	ended := &lease{manager: rm, acked: make(chan struct{}, 1)}
	ended.ctx, ended.end = context.WithCancelCause(rm.ctx)
	ended.expires.Store(new(time.Time))
	end(errResigned)
	for range 64 {
		chans.Nudge(ended.acked)
		if err := ended.Commit(nil); !errors.Is(err, errResigned) {
			t.Fatalf("the commit's answer is %v", err)
		}
	}
}

func TestStateThatWasMigratedAwayIsNotTakenUp(t *testing.T) {
	m := &Member{dir: t.TempDir(), log: slog.New(slog.DiscardHandler)}
	dir := m.dir + "/p"
	s, err := store.Open(dir)
	if err == nil {
		err = errors.Join(s.Commit([]store.Change{{Key: store.Manifests.Key(), Value: []byte{1}}}), s.Close(),
			ownership.Update(dir, func(m *ownership.Mark) error {
				m.Out = &ownership.Departure{Stage: "left"}
				return nil
			}))
	}
	must.OK(t, err)
	_, err = openManager(m, "p")
	must.Fail(t, err, "`brume migrate` has given")
}
