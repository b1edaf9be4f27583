package kafka

import (
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// Probe implements stream.Prober.
func (out *output) Probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, out.Timeout)
	defer cancel()
	return out.Explain(out.producer.Ping(ctx))
}

// ProbeInterval implements stream.Prober.
func (*output) ProbeInterval() time.Duration { return stream.ProbeEvery }
