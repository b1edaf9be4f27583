package kafkastate

import (
	"cmp"
	"context"
	"errors"

	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/changelog"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/repartition"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// replay takes the place of Run where dead letters are to be replayed. It runs one task after
// another, outside the group, which must be empty. What they repartition waits for the next run.
func (h *Runner) replay(ctx context.Context) error {
	err, pick := h.prepare(ctx), h.cfg.Runner.Replay
	for number := 0; number < len(h.tasks) && err == nil && ctx.Err() == nil; number++ {
		if err = h.client.CheckStopped(ctx); err != nil {
			break
		}
		h.cfg.Runner.Replay = func(own uint64, letter *store.DeadLetter) bool {
			return pick(repartition.LetterNumber(number, len(h.tasks), own), letter)
		}
		t := &task{number: number, role: owning}
		if t.err = h.serveTask(ctx, t); errors.As(t.err, new(changelog.Interruption)) {
			// It may have had to discard its cache.
			t.err = h.serveTask(ctx, t)
		}
		if t.err != nil {
			err = t.failure()
		}
	}
	return cmp.Or(err, h.closeFiles(ctx))
}
