package simulate

import (
	"context"
	"errors"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/decode"
)

// A pacer is an input that decodes another, and lets each record go when it is due. Every due time
// is counted from the start and not from the record before, so delays do not add up.
type pacer struct {
	Pace
	open    func() (stream.Input, error)
	decoder *decode.Decoder
	// recorded says that the records' own times set the pace, in place of Interval.
	recorded bool

	// stop is zero if there is no stop time.
	began, stop time.Time
	input       stream.Input
	pass        pass
	// waiting holds the rest of the input's last delivery, which release frees.
	waiting []timed
	release func()

	count atomic.Int64
	// part is how much of the input has gone, in millionths, or negative if that is not known.
	part atomic.Int64
}

// A pass is one reading of the input. Its offsets are nanoseconds since the start, at a Speed of 1.
type pass struct {
	again        bool
	start, reach float64
	records      int64
	firstTime    int64
}

type timed struct {
	record.Message
	offset float64
	part   int64
}

const whole = 1e6

func (p *pacer) begin() {
	p.began, p.stop = time.Now(), p.Until
	if end := p.began.Add(p.For); p.For > 0 && (p.stop.IsZero() || end.Before(p.stop)) {
		p.stop = end
	}
	p.part.Store(-1)
}

func (*pacer) Traits() stream.Traits { return stream.Traits{Finite: true, Replayable: true} }
func (*pacer) Status() stream.Status { return stream.Status{Connected: true} }

func (p *pacer) Start(stream.Resume) (err error) {
	p.input, err = p.open()
	return err
}

func (p *pacer) Close(ctx context.Context) error { return p.input.Close(ctx) }

func (p *pacer) counted() bool          { return p.Count > 0 && p.count.Load() >= p.Count }
func (p *pacer) late(at time.Time) bool { return !p.stop.IsZero() && !at.Before(p.stop) }

func (p *pacer) due(next timed) time.Time {
	if p.Speed == 0 {
		return p.began
	}
	return p.began.Add(time.Duration(min(math.Round(next.offset/p.Speed), 1<<62)))
}

func (p *pacer) Read(ctx context.Context) (d stream.Delivery, err error) {
	for len(p.waiting) == 0 && !p.counted() {
		if err := p.fill(ctx); err != nil {
			return d, err
		}
	}
	if p.counted() || p.late(p.due(p.waiting[0])) || p.late(time.Now()) {
		return d, io.EOF
	}
	select {
	case <-time.After(time.Until(p.due(p.waiting[0]))):
	case <-ctx.Done():
		return d, ctx.Err()
	}
	for now := time.Now(); len(p.waiting) > 0 && !p.counted(); p.waiting = p.waiting[1:] {
		next := p.waiting[0]
		due := p.due(next)
		if due.After(now) || p.late(due) {
			break
		}
		if p.Speed == 0 {
			due = now
		}
		if next.Time = due.UnixNano(); next.Err == nil && p.Stamp != "" {
			stamp(&next.Message, p.Stamp)
		}
		if next.Err == nil {
			p.count.Add(1)
		}
		d.Messages = append(d.Messages, next.Message)
		p.part.Store(next.part)
	}
	if len(p.waiting) == 0 {
		d.Release = p.release
	}
	return d, nil
}

// fill reads and decodes one delivery, or begins the next pass.
func (p *pacer) fill(ctx context.Context) error {
	if !p.stop.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, p.stop)
		defer cancel()
	}
	from := p.input.Status()
	d, err := p.input.Read(ctx)
	var batch record.Batch
	if err == nil {
		err = p.decoder.Decode(ctx, d.Messages, time.Now().UnixNano(), &batch)
	}
	switch {
	case p.late(time.Now()):
		return io.EOF
	case errors.Is(err, io.EOF) && p.Loop && p.pass.records > 0:
		return p.rewind(ctx)
	case err != nil:
		return err
	}
	p.schedule(&batch)
	to := p.input.Status()
	for i := range p.waiting {
		if p.waiting[i].part = -1; to.Total > 0 && !p.Loop {
			done := float64(from.Done) + float64(to.Done-from.Done)*float64(i+1)/float64(len(p.waiting))
			p.waiting[i].part = int64(whole * done / float64(to.Total))
		}
	}
	p.release = d.Release
	return nil
}

// schedule gives each record its offset. What could not be decoded takes no time, and is reported once.
func (p *pacer) schedule(batch *record.Batch) {
	rejects := batch.Rejects
	if p.pass.again {
		rejects = nil
	}
	rejectUpTo := func(i int) {
		for ; len(rejects) > 0 && rejects[0].Before <= i; rejects = rejects[1:] {
			rejects[0].Message.Err = rejects[0].Cause
			p.waiting = append(p.waiting, timed{Message: rejects[0].Message, offset: p.pass.reach})
		}
	}
	for i, rec := range batch.Records {
		rejectUpTo(i)
		if p.pass.records == 0 {
			p.pass.firstTime = rec.Time
		}
		switch {
		case !p.recorded:
			p.pass.reach = p.pass.start + float64(p.pass.records)*float64(p.Interval)
		case rec.Time > p.pass.firstTime: // One that is out of order follows the one before it at once.
			p.pass.reach = max(p.pass.reach, p.pass.start+float64(uint64(rec.Time-p.pass.firstTime)))
		}
		p.pass.records++
		msg := record.Message{Payload: rec.Payload, Layout: rec.Layout, Meta: rec.Meta, Origin: rec.Origin}
		p.waiting = append(p.waiting, timed{Message: msg, offset: p.pass.reach})
	}
	rejectUpTo(len(batch.Records))
}

// rewind starts the next pass one mean gap after this one.
func (p *pacer) rewind(ctx context.Context) error {
	gap := float64(p.Interval)
	if span := p.pass.reach - p.pass.start; span > 0 {
		gap = span / float64(p.pass.records-1)
	}
	p.pass = pass{again: true, start: p.pass.reach + gap, reach: p.pass.reach + gap}
	next, err := p.open()
	if err == nil {
		err, p.input = p.input.Close(ctx), next
	}
	if err != nil {
		return stream.Fatal(err)
	}
	return nil
}

// progress is that towards whichever end is nearest, or negative if there is none.
func (p *pacer) progress() float64 {
	part := float64(p.part.Load()) / whole
	if p.Count > 0 {
		part = max(part, float64(p.count.Load())/float64(p.Count))
	}
	if !p.stop.IsZero() {
		part = max(part, float64(time.Since(p.began))/float64(max(p.stop.Sub(p.began), 1)))
	}
	return min(part, 1)
}
