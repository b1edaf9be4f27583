package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// readAhead is how many batches each input has: one to decode into, one in the engine, one waiting.
const readAhead = 3

// A reader reads and decodes one input on a goroutine of its own.
type reader struct {
	runner *Runner
	index  int
	spec   *pipeline.Input
	input  stream.Input
	traits stream.Traits
	resume stream.Resume
	// awaited says that something waited for its watermark at the start.
	awaited bool
	decoder *decode.Decoder
	history decode.History
	// fields is set when a swapped actor needs other fields decoded.
	fields  atomic.Pointer[[]string]
	retrier retrier
	// window is the loop's.
	window window
	// backingOff is true between a failed read and the next try.
	backingOff atomic.Bool
	// underway counts the batches that it has read and the loop has not taken.
	underway atomic.Int32

	// free holds the batches that it may fill. The loop pauses it by keeping them in withheld.
	free     chan *batch
	withheld []*batch
	// ended says that the loop has taken the input's end.
	ended bool
}

// A batch is a delivery on its way to the engine, or the news that a reader has stopped.
type batch struct {
	reader   *reader
	delivery stream.Delivery
	records  record.Batch
	// sequences are the changes that its records made to the reader's history.
	sequences stream.Pages
	// ahead may come with an input's first batch.
	ahead *engine.Lookahead
	// read is when it was read, on the stopwatch.
	read time.Duration
	// last says that the reader has stopped, and ended that its input has.
	last, ended bool
	failure     error
}

func (r *Runner) newDecoder(
	input int, format record.Format, fields []string, h *decode.History,
) (*decode.Decoder, error) {
	options := r.decoding(input)
	options.Format, options.Fields, options.History = format, fields, h
	return decode.New(options)
}

func (r *Runner) decoding(input int) decode.Options {
	spec := r.cfg.Pipeline.Inputs[input]
	options := spec.Decoding()
	options.CacheDir, options.Log = r.cfg.Resume.CacheDir, r.cfg.Log.With("node", spec.Name)
	return options
}

// restoreHistory tells h what earlier runs saw of an input's times.
func (r *Runner) restoreHistory(input string, h *decode.History) error {
	clock, err := engine.LoadClock(r.cfg.Store, input)
	if err != nil {
		return err
	}
	h.Saw(clock.Watermark)
	for _, latest := range clock.Latest {
		h.Saw(latest)
	}
	pages, err := readPages(r.cfg.Store, store.Sequences.Of(input))
	return cmp.Or(err, h.Restore(pages))
}

func (r *Runner) startInputs(reading context.Context, batches chan<- *batch, running *sync.WaitGroup) error {
	if r.cfg.Replay != nil {
		return nil
	}
	for i, spec := range r.cfg.Pipeline.Inputs {
		if err := r.startInput(i, spec); err != nil {
			return fmt.Errorf("input.%s: %w", spec.Name, err)
		}
	}
	for _, in := range r.readers {
		running.Go(func() { in.run(reading, batches) })
	}
	return nil
}

func (r *Runner) startInput(index int, spec *pipeline.Input) (err error) {
	in := &reader{
		runner: r, index: index, spec: spec, input: r.cfg.Inputs[index], traits: r.cfg.Inputs[index].Traits(),
		retrier: retrier{log: r.cfg.Log.With("node", spec.Name), what: "cannot read"},
		free:    make(chan *batch, readAhead),
	}
	for range readAhead {
		in.free <- &batch{reader: in}
	}
	if err := r.restoreHistory(spec.Name, &in.history); err != nil {
		return err
	}
	if in.decoder, err = r.newDecoder(index, spec.Format, r.engine.Fields(index), &in.history); err != nil {
		return err
	}
	in.resume, in.awaited = r.cfg.resume(spec.Name), r.engine.Awaited(index)
	in.resume.Renew, in.resume.Now = r.renewer(spec.Name), r.clock.now
	if in.resume.Position, err = r.cfg.Store.Get(store.Positions.Of(spec.Name)); err != nil {
		return err
	}
	if in.resume.ReceiptPages, err = readPages(r.cfg.Store, store.Receipts.Of(spec.Name)); err != nil {
		return err
	}
	if err := in.input.Start(in.resume); err != nil {
		return err
	}
	r.readers = append(r.readers, in)
	return nil
}

func readPages(s store.Reader, prefix []byte) (stream.Pages, error) {
	pages := stream.Pages{}
	err := s.Scan(store.Prefix(prefix), func(key, value []byte) bool {
		pages[string(key[len(prefix):])] = bytes.Clone(value)
		return true
	})
	return pages, err
}

func (r *Runner) closeInputs() {
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	var closing sync.WaitGroup
	for _, in := range r.readers {
		closing.Go(func() {
			if err := in.input.Close(ctx); err != nil {
				in.retrier.log.Warn("did not close cleanly", "error", err)
			}
		})
	}
	closing.Wait()
}

// run reads until ctx ends. What it has read by then still goes to the engine.
func (in *reader) run(ctx context.Context, batches chan<- *batch) {
	var ahead *engine.Lookahead
	if in.spec.AnyOrder {
		ahead = in.lookAhead(ctx)
	}
	for last := false; !last; {
		var b *batch
		select {
		case b = <-in.free:
		case <-ctx.Done():
			b = &batch{reader: in}
		}
		err := in.fill(ctx, b)
		if b.last, b.ended = err != nil, errors.Is(err, io.EOF) && !stream.IsFatal(err); stream.IsFatal(err) {
			b.failure = fmt.Errorf("input.%s: %w", in.spec.Name, err)
			if r := in.runner; r.cfg.Paused && !r.pauseSet.Load() {
				r.fail(b.failure)
			}
		}
		if last, b.ahead, ahead = b.last, ahead, nil; last {
			b.delivery = in.finish()
		}
		select {
		case batches <- b:
		case <-in.runner.loopDone:
			return
		}
	}
}

func (in *reader) fill(ctx context.Context, b *batch) (err error) {
	for ctx.Err() == nil {
		b.delivery, err = in.input.Read(ctx)
		switch {
		case err == nil:
			in.retrier.succeeded()
			in.underway.Add(1)
			return in.decode(ctx, b)
		case err == io.EOF || stream.IsFatal(err): //nolint:errorlint // A wrapped EOF is a lost connection.
			return err
		case ctx.Err() == nil:
			in.backingOff.Store(true)
			select {
			case <-in.retrier.failed(err):
			case <-ctx.Done():
			}
			in.backingOff.Store(false)
		}
	}
	return ctx.Err()
}

func (in *reader) decode(ctx context.Context, b *batch) (err error) {
	r := in.runner
	if fields := in.fields.Swap(nil); fields != nil {
		if in.decoder, err = r.newDecoder(in.index, in.spec.Format, *fields, &in.history); err != nil {
			return stream.Fatal(err)
		}
	}
	b.read = r.stopwatch()
	err = in.decoder.Decode(ctx, b.delivery.Messages, r.clock.now(), &b.records)
	b.records.Ready, b.sequences = r.stopwatch(), in.history.Changes()
	return err
}
