package mqtt

import (
	"context"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// Finish implements stream.Finisher. It takes the receipts out of the store once the broker has every
// acknowledgement. A copy of a stopped pipeline's state then has none that could match a later message.
func (in *input) Finish(ctx context.Context) stream.Delivery {
	r := in.receiver.Load()
	if r == nil || in.client.hello.Clean {
		return stream.Delivery{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	a, rs := &r.acks, &in.memory.receipts
	if len(rs.list) == 0 && !rs.stored.any {
		return stream.Delivery{}
	}
	r.finishing = true
	chans.Nudge(r.room)
	if !r.await(ctx, func() bool { return in.unacknowledged == 0 }) {
		return stream.Delivery{}
	}
	// What the pipeline has not taken is left to the next run.
	r.full, r.open, a.received = nil, nil, a.due
	rs.forget(rs.upTo(rs.safe.seq), len(rs.list), everyReceipt)
	rs.newest = rs.safe
	r.confirm()
	if !r.await(ctx, func() bool { return a.ping == 0 }) {
		return stream.Delivery{}
	}
	if a.sent < a.due {
		rs.mayRelease = rs.held
	}
	r.bareBatch()
	in.unacknowledged++
	last := r.seal()
	last.Position = nil // It may cover retained messages that were left.
	return last
}

// await waits for a condition, unless the connection or ctx ends. Its caller holds mu.
func (r *receiver) await(ctx context.Context, done func() bool) bool {
	for !done() {
		if r.ended || ctx.Err() != nil {
			return false
		}
		r.mu.Unlock()
		select {
		case <-r.ready:
		case <-ctx.Done():
		}
		r.mu.Lock()
	}
	return true
}
