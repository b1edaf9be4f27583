// Package peek shows how the first records of an input are understood.
package peek

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/decode"
)

// closeGrace is how long an input may take to disconnect.
const closeGrace = 2 * time.Second

// A Peek is one input of a pipeline, made so that reading it disturbs no other reader.
type Peek struct {
	spec    *pipeline.Input
	input   stream.Input
	decoder *decode.Decoder
}

// New makes the named input, and changes its options in p. It needs only that input's variables.
// With force, it also takes an input that may disturb a running pipeline.
func New(a *app.App, p *pipeline.Pipeline, name string, force bool) (*Peek, error) {
	var names []string
	for _, in := range p.Inputs {
		names = append(names, in.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return nil, fmt.Errorf("%s has no input %q%s", p.File, name, suggest.Hint(name, names))
	}
	spec := p.Inputs[i]
	if err := a.Connectors.PrepareToPeek(spec.Component, force); err != nil {
		return nil, p.Problem(spec.Path(), "%v", err)
	}
	if problems := p.Unresolved(spec.Path()); len(problems) > 0 {
		return nil, problems
	}
	input, problems := a.Layer(p).Input(spec)
	if len(problems) > 0 {
		return nil, problems
	}
	options := spec.Decoding()
	options.Log = a.Log
	decoder, err := decode.New(options)
	if err != nil {
		return nil, p.Problem(spec.Path(), "%v", err)
	}
	return &Peek{spec, input, decoder}, nil
}

// A Result counts what was shown.
type Result struct {
	Records, Rejects int
	// Ended is true if the input has no more.
	Ended bool
}

// Show prints up to count records and rejects. It stops sooner, with no error, when the input or ctx ends.
func (p *Peek) Show(ctx context.Context, out io.Writer, count int) (Result, error) {
	// An identity of its own keeps it apart from every pipeline, and from any other peek.
	id := make([]byte, 8)
	rand.Read(id)
	w := printer{out: out, spec: p.spec, count: count}
	err := p.input.Start(stream.Resume{StoreID: hex.EncodeToString(id)})
	if err == nil {
		err = p.read(ctx, &w)
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeGrace)
		defer cancel()
		_ = p.input.Close(closing) // Nothing is owed to anyone.
	}
	switch {
	case err == io.EOF: //nolint:errorlint // A wrapped EOF is a lost connection.
		w.Ended = true
	case errors.Is(err, syscall.EADDRINUSE):
		return w.Result, fmt.Errorf("input.%s: cannot peek at an address that is in use, perhaps by the pipeline: %w",
			p.spec.Name, err)
	case err != nil && (ctx.Err() == nil || !errors.Is(err, ctx.Err())):
		return w.Result, fmt.Errorf("input.%s: %w", p.spec.Name, err)
	}
	return w.Result, nil
}

func (p *Peek) read(ctx context.Context, w *printer) error {
	var batch record.Batch
	for !w.full() {
		d, err := p.input.Read(ctx)
		if err != nil {
			return err
		}
		// What was decoded before a failure is shown too.
		failure := p.decoder.Decode(ctx, d.Messages, time.Now().UnixNano(), &batch)
		if err := errors.Join(w.batch(&batch), failure); err != nil {
			return err
		}
		if d.Release != nil {
			d.Release()
		}
		// No sender is told that its message is safe. A delivery with none is a step of the input's own protocol.
		if d.Ack != nil && len(d.Messages) == 0 {
			d.Ack()
		}
	}
	return nil
}
