package runner

import (
	"context"
	"fmt"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// renewer returns an input's Resume.Renew.
func (r *Runner) renewer(node string) func(context.Context) (string, error) {
	if r.cfg.Renew == nil || !r.cfg.Resume.Durable {
		return nil
	}
	return func(ctx context.Context) (storeID string, err error) {
		err = r.between(ctx, func() {
			var change store.Change
			storeID, change = r.cfg.Renew(node)
			r.pending.store(change)
		})
		if err == nil {
			err = r.Commit(ctx)
		}
		if err != nil {
			return "", fmt.Errorf("storing a new identity: %w", err)
		}
		return storeID, nil
	}
}
