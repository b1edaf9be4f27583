package opcua

import (
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
)

// pollGap is how late a poll may be before the time since the last one counts as unwatched.
const pollGap = 5 * time.Second

// A poller reads every tag on a schedule that does not drift.
type poller struct {
	*source
	// first is set until a poll has succeeded on this connection.
	first bool
}

func (p *poller) resume(context.Context) error {
	p.first = true
	p.counts.gaps.Add(1)
	return nil
}

func (p *poller) next(ctx context.Context) ([]change, error) {
	if p.pollAt.IsZero() {
		p.pollAt = time.Now()
	}
	if wait := time.Until(p.pollAt); wait > 0 && !p.first {
		select {
		case <-time.After(min(wait, contactEvery)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if wait > contactEvery {
			return nil, p.updateNamespaces(ctx)
		}
	}
	late := time.Since(p.pollAt)
	changes, err := p.readAll(ctx, ua.Fresh)
	if err != nil {
		return nil, err
	}
	if late >= 0 {
		p.pollAt = p.pollAt.Add(late.Truncate(p.every) + p.every)
		p.counts.missedPolls.Add(int64(late / p.every))
	}
	if !p.first && late > max(pollGap, p.every) {
		p.first = true
		p.counts.gaps.Add(1)
	}
	for i := range changes {
		changes[i].first = p.first
	}
	p.first = false
	return changes, nil
}
