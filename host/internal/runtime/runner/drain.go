package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A drain delivers one output's queue, in order and at its own pace.
type drain struct {
	runner  *Runner
	output  stream.Output
	queue   *outbox.Queue
	retrier retrier
	buffer  outbox.Buffer
	// written is the last Seq that is on its way to a receiver that confirms later.
	written uint64
	// sending is the Outgoing.Run of the records that were written last.
	sending string
	latency latency
	// last is closed when nothing more will be added, and stopRetrying when a failure is no longer worth a retry.
	last, stopRetrying chan struct{}

	// inherited says that it started with a backlog.
	inherited bool

	sent, refused atomic.Int64
	connected     atomic.Bool
	// busySince is when it last stopped waiting for records. It is nil while it waits.
	busySince atomic.Pointer[time.Time]

	// Only the loop uses these. added says that the next commit has records for the output, and prompt that not all
	// of those come from timers.
	added, prompt bool
	scratch       []byte
	meta          record.Meta
	alarm         backlogAlarm

	// Only the committer uses these. joined says that the commit's own transaction delivers the records in passing.
	warnedDrop time.Time
	passing    outbox.Buffer
	joined     bool
}

func newDrain(r *Runner, spec *pipeline.Output, output stream.Output) (*drain, error) {
	queue, err := outbox.Open(r.cfg.Store, outbox.Options{
		Output: spec.Name, Limit: cmp.Or(spec.MaxBacklog, r.cfg.MaxBacklog),
		DropOldest: spec.DropOldest, Eager: spec.Eager,
	})
	if err != nil {
		return nil, err
	}
	return &drain{
		latency: latency{whole: &r.whole, last: queue.Last()}, inherited: queue.Backlog().Bytes > 0,
		runner: r, output: output, queue: queue, last: make(chan struct{}), stopRetrying: make(chan struct{}),
		retrier: retrier{log: r.cfg.Log.With("node", spec.Name), what: "cannot deliver, so records are held"},
	}, nil
}

func (d *drain) run(ctx context.Context) {
	defer d.close()
	if !d.needed(ctx) {
		return
	}
	d.busySince.Store(new(time.Now()))
	// An output that has nothing to send need not finish connecting.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() {
		select {
		case <-d.last:
			if !d.connected.Load() && d.retrier.lastError() != "" && d.queue.Backlog().Records == 0 {
				giveUp()
			}
		case <-ctx.Done():
		}
	}()
	for {
		err := d.open(ctx)
		if err == nil {
			d.connected.Store(true)
			err = d.send(ctx)
			d.connected.Store(false)
		}
		if deadline := d.runner.deadline(); deadline != nil && (ctx.Err() != nil || errors.Is(err, deadline.Reason)) {
			if d.queue.Backlog().Records > 0 {
				d.retrier.failed(deadline.Reason)
			}
			return
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		if stream.IsFatal(err) {
			d.runner.fail(fmt.Errorf("output.%s: %w", d.queue.Output, err))
			return
		}
		retry := d.retrier.failed(err)
		if chans.Closed(d.last) && d.queue.Backlog().Records == 0 {
			return
		}
		select {
		case <-retry:
		case <-d.stopRetrying:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (d *drain) open(ctx context.Context) error {
	resume := d.runner.cfg.resume(d.queue.Output)
	resume.Position, resume.Runs, resume.Through = d.queue.Position(), d.queue.Runs(), d.queue.Backlog().Through
	progress, err := d.output.Open(ctx, resume)
	if err != nil {
		return err
	}
	if d.queue.Ahead(progress.Through) {
		d.retrier.log.Warn("the receiver claims records that this store has not made; all that waits is sent",
			"through", progress.Through)
		progress.Through = 0
	}
	d.queue.Delivered(progress, nil)
	return d.storeProgress(ctx)
}

func (d *drain) storeProgress(ctx context.Context) error {
	if d.queue.Untrimmed() {
		return d.runner.committer.flush(ctx)
	}
	return nil
}

// send returns nil when the last record is delivered.
func (d *drain) send(ctx context.Context) error {
	confirmer, _ := d.output.(stream.Confirmer)
	var news <-chan struct{}
	if confirmer != nil {
		news = confirmer.News()
	}
	probe := d.newProbe()
	defer probe.stop()
	d.written = 0
	for last := d.last; ; {
		if chans.Closed(last) {
			last = nil
		}
		if confirmer != nil {
			if err := d.takeConfirmations(confirmer); err != nil {
				return err
			}
		}
		if err := d.queue.Read(&d.buffer, d.written); err != nil {
			return stream.Fatal(err)
		}
		// A run's records wait until all before them are confirmed.
		if records := d.buffer.Records; len(records) > 0 &&
			(records[0].Run == d.sending || d.queue.Backlog().Through >= d.written) {
			if err := d.write(ctx, records); err != nil {
				return err
			}
			d.retrier.succeeded()
			probe.noteWrite()
			continue
		}
		if last != nil {
			if err := probe.runIfDue(ctx); err != nil {
				return err
			}
		}
		if d.retrier.succeeded(); last == nil && d.queue.Backlog().Through >= d.written {
			return nil
		}
		busy := d.idle()
		select {
		case <-d.queue.Readable():
		case <-news:
		case <-probe.ticks:
			probe.noteTick()
		case <-last:
		case <-ctx.Done():
		}
		if busy(); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// takeConfirmations takes in what a receiver has confirmed.
func (d *drain) takeConfirmations(confirmer stream.Confirmer) error {
	through, resend, err := confirmer.Confirmed()
	if resend {
		d.written = 0
	}
	if d.queue.Ahead(through) {
		through = d.written
	}
	if before := d.queue.Backlog(); through > before.Through {
		d.delivered(stream.Progress{Through: through}, nil, int(min(through-before.Through, uint64(before.Records))))
	}
	return err
}

func (d *drain) delivered(progress stream.Progress, letter []byte, records int) {
	d.sent.Add(int64(records))
	d.queue.Delivered(progress, letter)
	chans.Nudge(d.runner.committer.delivered)
	if d.runner.cfg.Measure {
		d.latency.delivered(progress.Through, d.runner.stopwatch())
	}
}

func (d *drain) write(ctx context.Context, records []stream.Outgoing) error {
	// upTo counts the records through a Seq.
	upTo := func(seq uint64) int {
		n, _ := slices.BinarySearchFunc(records, seq+1, func(out stream.Outgoing, seq uint64) int {
			return cmp.Compare(out.Seq, seq)
		})
		return n
	}
	// A crash then repeats the records of one run only, so a receiver need not remember the others.
	if run := records[0].Run; run != d.sending {
		if err := d.storeProgress(ctx); err != nil {
			return err
		}
		d.sending = run
	}
	if limiter, ok := d.output.(stream.Limiter); ok && limiter.MaxRecords() > 0 {
		// The rest stay in the queue, and are read again.
		records = records[:min(len(records), limiter.MaxRecords())]
	}
	for len(records) > 0 {
		if deadline := d.runner.deadline(); deadline != nil && time.Since(deadline.at) >= deadline.LastWrite {
			return deadline.Reason
		}
		progress, err := d.output.Write(ctx, records)
		if err != nil && ctx.Err() != nil { // A write that was cancelled must not pass for a refused record.
			err = ctx.Err()
		}
		storeFirst := errors.Is(err, stream.ErrStoreFirst)
		var letter []byte
		var refusal *stream.Refusal
		switch _, later := d.output.(stream.Confirmer); {
		case storeFirst:
			err = nil
		case err == nil && later:
			d.written = records[len(records)-1].Seq
			return nil
		case err == nil:
			progress.Through = records[len(records)-1].Seq
		case errors.As(err, &refusal) && upTo(refusal.Seq) > 0:
			out := records[upTo(refusal.Seq)-1]
			refused := d.letter(out.Key, out.Time, out.Meta, out.Payload, refusal)
			d.runner.failures.add(refused)
			letter = d.runner.deadLetters.note(refused)
			progress.Through, err = out.Seq, nil
			if later { // Those of earlier writes have been confirmed meanwhile.
				d.sent.Add(int64(records[0].Seq - 1 - min(records[0].Seq-1, d.queue.Backlog().Through)))
			}
			d.sent.Add(-1)
			d.refused.Add(1)
		}
		n := upTo(progress.Through)
		if d.delivered(progress, letter, n); err != nil {
			return err
		}
		// The dead letter is stored before any later record goes out: a receiver that reports
		// how far it got would otherwise carry a restart past the refused record.
		if records = records[n:]; refusal != nil || storeFirst {
			if err := d.runner.committer.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *drain) letter(key []byte, at int64, meta record.Meta, payload []byte, cause error) *store.DeadLetter {
	return &store.DeadLetter{
		Node: d.queue.Output, Cause: cause.Error(), At: d.runner.clock.now(),
		Key: key, Time: at, Meta: meta, Payload: payload,
	}
}

func (d *drain) close() {
	limit := stopGrace / 2
	if deadline := d.runner.deadline(); deadline != nil {
		limit = deadline.Close
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if err := d.output.Close(ctx); err != nil {
		d.retrier.log.Warn("did not close cleanly", "error", err)
	}
}
