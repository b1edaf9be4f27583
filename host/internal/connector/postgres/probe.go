package postgres

import (
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// probeTimeout is how long an idle server may take to answer.
const probeTimeout = 10 * time.Second

// Probe implements stream.Prober.
func (out *output) Probe(ctx context.Context) error {
	timed, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := out.db.conn.Ping(timed)
	if err != nil {
		_, err = out.conclude(ctx, err)
	}
	return err
}

// ProbeInterval implements stream.Prober.
func (*output) ProbeInterval() time.Duration { return stream.ProbeEvery }
