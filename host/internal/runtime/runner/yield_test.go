package runner

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// A delayed output takes a while for each write, which is of about a megabyte.
type delayed struct {
	stream.Output
	by time.Duration
}

func (d delayed) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	time.Sleep(d.by)
	return d.Output.Write(ctx, records)
}

func TestAnInputYieldsOnlyToAnOutputThatIsAMomentBehind(t *testing.T) {
	const batches = 150 // of a quarter of a megabyte, one each millisecond
	batch := slices.Repeat([]string{`{"k":"` + strings.Repeat("a", 500) + `","v":1000}`}, bulkSize)
	for delay, yields := range map[time.Duration]bool{10 * time.Millisecond: true, 100 * time.Millisecond: false} {
		live(t, "", "", func(t *testing.T, w *world) {
			w.inputs[0].batch, w.inputs[0].replayable = bulkSize, true
			cfg := w.config()
			cfg.Outputs[0] = delayed{cfg.Outputs[0], delay}
			r, result := w.newRunner(cfg), make(chan error)
			ctx, stop := context.WithCancel(t.Context())
			go func() { result <- r.Run(ctx) }()
			for range batches {
				w.inputs[0].send(batch...)
				time.Sleep(time.Millisecond)
			}
			time.Sleep(2 * yieldFor)
			slow, quick := w.outputs[0].count(), w.outputs[1].count()
			if ahead := (quick - slow) / bulkSize; yields && ahead > 32 || !yields && quick != batches*bulkSize {
				t.Errorf("at %s a write, that output has %d records and the other %d", delay, slow, quick)
			}
			time.Sleep(time.Minute)
			stop()
			must.OK(t, <-result)
			must.Equal(t, w.outputs[0].count(), batches*bulkSize)
		})
	}
}
