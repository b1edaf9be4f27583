package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/framing"
)

type stdin struct {
	env    connector.Env
	frames *framing.Reader
	// source is what frames reads: env.Stdin, or polled if that is not nil.
	source struct{ io.Reader }
	polled *os.File
	// results carries the outcome of the read in progress, which no context can interrupt.
	results chan result
	reading bool
	done    atomic.Int64
}

type result struct {
	batch *framing.Batch
	err   error
}

func newStdin(_ *service.ParsedConfig, env connector.Env) (_ stream.Input, err error) {
	in := &stdin{env: env, results: make(chan result, 1)}
	in.source.Reader = env.Stdin
	in.frames, err = framing.NewReader(&in.source,
		framing.Options{Format: env.Format, Name: "standard input", Pipe: true})
	if err != nil {
		return nil, err
	}
	return in, nil
}

func (*stdin) Traits() stream.Traits { return stream.Traits{Finite: true} }

// Start has a pipe polled. A blocking read keeps its processor for up to 20 ms, with the goroutines that are queued
// there. They are then stuck whenever the other processors are busy, as while a module compiles.
func (in *stdin) Start(stream.Resume) error {
	if file, ok := in.env.Stdin.(*os.File); ok {
		if in.polled = reopenPolled(file); in.polled != nil {
			in.source.Reader = in.polled
		}
	}
	return nil
}

func (in *stdin) Close(context.Context) error {
	if in.polled == nil {
		return nil
	}
	return in.polled.Close()
}

func (in *stdin) Status() stream.Status { return stream.Status{Connected: true, Done: in.done.Load()} }

func (in *stdin) Read(ctx context.Context) (stream.Delivery, error) {
	if !in.reading {
		in.reading = true
		go func() {
			batch, err := in.frames.Read()
			in.results <- result{batch, err}
		}()
	}
	var r result
	select {
	case <-ctx.Done():
		return stream.Delivery{}, ctx.Err()
	case r = <-in.results:
		in.reading = false
	}
	if errors.Is(r.err, io.EOF) {
		return stream.Delivery{}, io.EOF
	} else if r.err != nil {
		return stream.Delivery{}, stream.Fatal(fmt.Errorf("standard input: %w", r.err))
	}
	for _, note := range r.batch.Notes {
		in.env.Log.Warn(note)
	}
	in.done.Store(r.batch.Mark.Offset)
	return stream.Delivery{Messages: r.batch.Messages, Release: r.batch.Release}, nil
}
