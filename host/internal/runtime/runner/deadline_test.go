package runner

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// A slowOutput takes one record a write, after a delay. It blames the record when it is cancelled, and never finishes
// closing.
type slowOutput struct {
	*receiver
	delay time.Duration
}

func (slowOutput) MaxRecords() int { return 1 }

func (o slowOutput) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	select {
	case <-time.After(o.delay):
		return o.receiver.Write(ctx, records)
	case <-ctx.Done():
		return stream.Progress{}, &stream.Refusal{Seq: records[0].Seq, Cause: errors.New("cut off")}
	}
}

func (slowOutput) Close(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestADrainDeadlineBoundsAStopAndLosesNothing(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ delay, stop time.Duration }{
		{time.Hour, 120*ms + 50*ms}, // The write under way is cancelled.
		{90 * ms, 40*ms + 50*ms},    // It ends after LastWrite, so it is the last.
	} {
		live(t, "", "", func(t *testing.T, w *world) {
			cfg := w.config()
			cfg.Outputs[0] = slowOutput{w.outputs[0], c.delay}
			r := w.newRunner(cfg)
			ctx, cancel := context.WithCancelCause(t.Context())
			result := make(chan error)
			go func() { result <- r.Run(ctx) }()
			w.feed(5, 1)

			stopped := time.Now()
			cancel(DrainDeadline{30 * ms, 120 * ms, 50 * ms, errors.New("time is up")}.FromNow())
			must.OK(t, <-result)
			must.Equal(t, time.Since(stopped), c.stop)
			must.Equal(t, r.Status().DeadLetters, 0)
			must.Equal(t, w.inputs[0].acked, 5)
			must.Contain(t, w.log.String(), "time is up")

			_, stop := w.start()
			time.Sleep(time.Second)
			stop()
			must.Equal(t, w.outputs[0].payloads, sums(1, 5))
		})
	}
}
