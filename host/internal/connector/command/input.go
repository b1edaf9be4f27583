package command

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/framing"
)

// stopGrace is how long a failure waits to see whether Brume is stopping: systemd signals the program at the same time.
const stopGrace = 250 * time.Millisecond

type input struct {
	program
	restart bool
	maxLine int

	life    context.Context
	stop    context.CancelFunc
	reading sync.WaitGroup
	// batches is nil between runs. It is closed when one has ended, and outcome then says how.
	batches chan *framing.Batch
	outcome error
	running atomic.Bool
	stderr  stderrTail
}

func newInput(o *connector.Options, env connector.Env) (stream.Input, error) {
	in := &input{program: readProgram(o, env), restart: o.Flag("restart_on_exit")}
	in.maxLine = cmp.Or(o.Count("max_buffer"), env.Format.MaxSize)
	in.stderr.wrote = func() { in.stderr.log(in.program) }
	return in, nil
}

func (*input) Traits() stream.Traits    { return stream.Traits{} }
func (in *input) Status() stream.Status { return stream.Status{Connected: in.running.Load()} }

func (in *input) Start(stream.Resume) error {
	in.life, in.stop = context.WithCancel(context.Background())
	return nil
}

func (in *input) Close(context.Context) error {
	in.stop()
	in.reading.Wait()
	return nil
}

func (in *input) Read(ctx context.Context) (stream.Delivery, error) {
	for {
		if in.batches == nil {
			batches := make(chan *framing.Batch)
			in.batches = batches
			in.reading.Go(func() {
				defer close(batches)
				in.outcome = in.run(batches)
			})
		}
		select {
		case <-ctx.Done():
			return stream.Delivery{}, ctx.Err()
		case batch, open := <-in.batches:
			if open {
				return stream.Delivery{Messages: batch.Messages, Release: batch.Release}, nil
			}
		}
		switch {
		case in.outcome == nil && !in.restart:
			return stream.Delivery{}, io.EOF
		case in.outcome == nil:
			in.batches = nil
		case !chans.Sleep(ctx, stopGrace):
			return stream.Delivery{}, ctx.Err()
		case in.restart:
			in.batches = nil
			return stream.Delivery{}, in.outcome
		default:
			return stream.Delivery{}, stream.Fatal(in.outcome)
		}
	}
}

// run sends the lines of one run of the program.
func (in *input) run(batches chan<- *framing.Batch) error {
	cmd := in.command(in.life)
	cmd.Stderr = &in.stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	format := record.Format{Name: record.FormatRaw, MaxSize: in.maxLine}
	lines, err := framing.NewReader(stdout, framing.Options{Format: format, Name: in.name, Pipe: true})
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return in.failure(err, "")
	}
	in.running.Store(true)
	defer in.running.Store(false)
	// A child that has left the program's group could keep the pipe open for ever.
	defer context.AfterFunc(in.life, func() { stdout.Close() })()
	for err == nil {
		var batch *framing.Batch
		if batch, err = lines.Read(); err == nil {
			select {
			case batches <- batch:
			case <-in.life.Done():
				batch.Release()
			}
		}
	}
	stdout.Close()
	exit, stderr := cmd.Wait(), in.stderr.take()
	switch {
	case !errors.Is(err, io.EOF):
		return in.failure(err, stderr)
	case !succeeded(exit):
		return in.failure(exit, stderr)
	}
	return nil
}
