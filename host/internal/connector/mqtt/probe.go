package mqtt

import (
	"context"
	"time"
)

// Probe implements stream.Prober. It sends nothing, since the connection has its own keep-alive.
func (out *output) Probe(ctx context.Context) error { return out.connect(ctx) }

// ProbeInterval implements stream.Prober.
func (*output) ProbeInterval() time.Duration { return time.Second }
