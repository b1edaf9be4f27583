package app

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/cluster/migrate/mirror"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

// Once a pipeline halts for a hand-over, its outputs start no write after lastWrite, and what they
// have started is cut off at cutOff. What is left stays in the outbox, which moves too.
const (
	lastWrite = 30 * time.Millisecond
	cutOff    = 120 * time.Millisecond
	lastWord  = 50 * time.Millisecond // for closing
)

var errMoving = errors.New("the pipeline is being handed over")

// A haste keeps the outputs of one run from holding up a hand-over.
type haste struct {
	begun, late atomic.Bool
	over        context.Context
	cut         context.CancelFunc
}

// restoreHasty is restore, with outputs that can be hurried if the pipeline can move.
func (p *Pipeline) restoreHasty(base runner.Config) (*Live, error) {
	if _, movable := base.Store.(*mirror.Source); movable {
		p.haste = new(haste)
		p.haste.over, p.haste.cut = context.WithCancel(context.Background())
		for i, out := range p.Outputs {
			p.Outputs[i] = p.haste.wrap(out)
		}
	}
	return restore(p, base)
}

func (h *haste) begin() {
	h.begun.Store(true)
	time.AfterFunc(lastWrite, func() { h.late.Store(true) })
	time.AfterFunc(cutOff, h.cut)
}

func (h *haste) wrap(out stream.Output) stream.Output {
	hasty := &hastyOutput{Output: out, haste: h}
	if confirmer, ok := out.(stream.Confirmer); ok {
		return &hastyConfirmer{hastyOutput: hasty, confirmer: confirmer, news: make(chan struct{}, 1)}
	}
	return hasty
}

type hastyOutput struct {
	stream.Output
	*haste
	// bounded is given, ended at the cut as well. An output may keep it after a call.
	given, bounded context.Context
}

func (o *hastyOutput) bound(ctx context.Context) context.Context {
	if ctx != o.given {
		bounded, cancel := context.WithCancel(ctx)
		context.AfterFunc(o.over, cancel)
		o.given, o.bounded = ctx, bounded
	}
	return o.bounded
}

func (o *hastyOutput) Open(ctx context.Context, resume stream.Resume) (stream.Progress, error) {
	progress, err := o.Output.Open(o.bound(ctx), resume)
	return progress, o.explain(err)
}

func (o *hastyOutput) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	if o.late.Load() {
		return stream.Progress{}, errMoving
	}
	progress, err := o.Output.Write(o.bound(ctx), records)
	return progress, o.explain(err)
}

// explain keeps the cut from being taken for a failure of the output or of a record.
func (o *hastyOutput) explain(err error) error {
	if err != nil && o.over.Err() != nil {
		return errMoving
	}
	return err
}

func (o *hastyOutput) Close(ctx context.Context) error {
	if !o.begun.Load() {
		return o.Output.Close(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, lastWord)
	defer cancel()
	return o.Output.Close(ctx)
}

// A hastyConfirmer also ends the wait for its receiver.
type hastyConfirmer struct {
	*hastyOutput
	confirmer stream.Confirmer
	news      chan struct{}
	// unrelay stops passing on the news that was last asked for.
	unrelay context.CancelFunc
}

func (o *hastyConfirmer) News() <-chan struct{} {
	if o.unrelay != nil {
		o.unrelay()
	}
	ctx, cancel := context.WithCancel(o.bounded)
	o.unrelay = cancel
	news := o.confirmer.News()
	go func() {
		for ctx.Err() == nil {
			select {
			case <-news:
			case <-ctx.Done():
			}
			select {
			case o.news <- struct{}{}:
			default:
			}
		}
	}()
	return o.news
}

func (o *hastyConfirmer) Confirmed() (through uint64, resend bool, err error) {
	if through, resend, err = o.confirmer.Confirmed(); o.over.Err() != nil {
		err = errMoving
	}
	return through, resend, err
}
