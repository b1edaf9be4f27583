package runner

import (
	"context"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// join offers a commit's records to an output that can deliver them in the store's own
// transaction. It returns the changes that are left to store.
func (d *drain) join(trim *outbox.Trim, changes []store.Change) (_ []store.Change, err error) {
	joiner, ok := d.output.(stream.Joiner)
	if !ok {
		return changes, nil
	}
	if err := d.queue.Passing(*trim, &d.passing); err != nil {
		return nil, err
	}
	records := d.passing.Records
	if d.joined = len(records) > 0 && joiner.Join(d.runner.cfg.resume(d.queue.Output), records); d.joined {
		changes = d.queue.Bypass(trim, changes)
	}
	return changes, nil
}

// committed is called once the records that the engine had added are stored.
func (d *drain) committed() {
	if !d.joined {
		d.queue.Committed()
		return
	}
	records := d.passing.Records
	d.queue.Bypassed()
	if d.sent.Add(int64(len(records))); d.runner.cfg.Measure {
		d.latency.delivered(records[len(records)-1].Seq, d.runner.stopwatch())
	}
}

// needed waits until an output has to be opened. A Joiner need not be, until it has declined some records.
func (d *drain) needed(ctx context.Context) bool {
	if _, joins := d.output.(stream.Joiner); !joins || d.inherited {
		return true
	}
	d.connected.Store(true)
	defer d.connected.Store(false)
	select {
	case <-d.queue.Readable():
		return true
	case <-d.last:
		return d.queue.Backlog().Records > 0
	case <-ctx.Done():
		return false
	}
}
