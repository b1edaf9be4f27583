package kafkastate

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A gate pauses every task's inputs, as while the repartition topics drain. The zero value is open.
type gate struct {
	mu sync.Mutex
	// opened is nil while the gate is open, and is closed when it opens.
	opened chan struct{}
}

func (g *gate) set(paused bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if paused && g.opened == nil {
		g.opened = make(chan struct{})
	} else if !paused && g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

func (g *gate) closed() chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.opened
}

type gated struct {
	stream.Input
	gate   *gate
	passed *atomic.Int64
}

func (in gated) Read(ctx context.Context) (stream.Delivery, error) {
	d, err := in.Input.Read(ctx)
	if err != nil {
		return d, err
	}
	// Count the delivery before looking at the gate, so that drain, which closes it and then counts, misses none.
	for in.passed.Add(1); ; in.passed.Add(1) {
		opened := in.gate.closed()
		if opened == nil {
			break
		}
		in.passed.Add(-1)
		select {
		case <-opened:
		case <-ctx.Done():
			return stream.Delivery{}, ctx.Err()
		}
	}
	release := d.Release
	d.Release = func() {
		if in.passed.Add(-1); release != nil {
			release()
		}
	}
	return d, nil
}

func (in gated) Status() stream.Status {
	status := in.Input.Status()
	status.Connected = status.Connected && in.gate.closed() == nil // A pause is not silence.
	return status
}
