package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// stdoutTurn keeps the batches of outputs that share standard output apart.
var stdoutTurn sync.Mutex

type stdout struct{ batcher }

func newStdout(env connector.Env) (stream.Output, error) {
	_, err := newEncoder(env, "")
	return &stdout{batcher{env: env}}, err
}

func (o *stdout) Open(_ context.Context, resume stream.Resume) (stream.Progress, error) {
	if o.file != nil {
		return stream.Progress{}, nil // a header is written only once
	}
	encoder, err := newEncoder(o.env, resume.CacheDir)
	if err == nil {
		err = o.begin(encoder, resume, nil)
	}
	return stream.Progress{}, err
}

func (o *stdout) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	stopped := o.encode(ctx, records)
	if len(o.ends) == 0 {
		return stream.Progress{}, stopped
	}
	// A reader that has stalled must not keep the process from ending.
	written, batch, durable := make(chan error, 1), o.bytes, o.resume.Durable
	go func() {
		stdoutTurn.Lock()
		defer stdoutTurn.Unlock()
		_, err := o.env.Stdout.Write(batch)
		// With state in memory there is no later run to keep the records for.
		if f, ok := o.env.Stdout.(*os.File); ok && err == nil && durable {
			err = settle(ctx, f)
		}
		written <- err
	}()
	select {
	case <-ctx.Done():
		o.bytes = nil
		return stream.Progress{}, ctx.Err()
	case err := <-written:
		if errors.Is(err, syscall.EPIPE) {
			return stream.Progress{}, stream.Fatal(errors.New("standard output was closed by the program that read it"))
		}
		if err != nil && ctx.Err() != nil {
			return stream.Progress{}, ctx.Err()
		}
		if err != nil {
			return stream.Progress{}, stream.Fatal(fmt.Errorf("standard output: %w", err))
		}
	}
	return stream.Progress{Through: records[len(o.ends)-1].Seq}, stopped
}

func (*stdout) Close(context.Context) error { return nil }
