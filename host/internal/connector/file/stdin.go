package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/framing"
)

type stdin struct {
	env    connector.Env
	frames *framing.Reader
	// results carries the outcome of the read in progress, which no context can interrupt.
	results chan result
	reading bool
	done    atomic.Int64
}

type result struct {
	batch *framing.Batch
	err   error
}

func newStdin(_ *service.ParsedConfig, env connector.Env) (stream.Input, error) {
	frames, err := framing.NewReader(env.Stdin, framing.Options{Format: env.Format, Name: "standard input", Pipe: true})
	if err != nil {
		return nil, err
	}
	return &stdin{env: env, frames: frames, results: make(chan result, 1)}, nil
}

func (*stdin) Traits() stream.Traits       { return stream.Traits{Finite: true} }
func (*stdin) Start(stream.Resume) error   { return nil }
func (*stdin) Close(context.Context) error { return nil }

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
