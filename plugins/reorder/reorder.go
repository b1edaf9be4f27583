// Package reorder is the standard actor that puts records in the order of their times.
package reorder

import "github.com/brume-edge/brume/sdk/go/actor"

// New returns the actor.
func New() actor.Actor { return &reorder{} }

type reorder struct {
	held    actor.Map[position, held]
	backlog actor.State[backlog]
	late    actor.Port
}

// Brume orders the output of different keys by their timers, and at the end of the input it fires
// only those that are already set. So a key's first maxTimed records each have a timer of their
// own. The rest share one, which moves on from each to the next.
const maxTimed = 256

const (
	ownTimer = iota
	sharedTimer
)

type position struct {
	time actor.Time
	seq  int64
}

type held struct {
	payload []byte
	meta    actor.Metadata
	timed   bool
}

func (h *held) EncodeState(e *actor.Encoder) {
	e.Bytes(h.payload)
	e.Bytes(h.meta)
	e.Bool(h.timed)
}

func (h *held) DecodeState(d *actor.Decoder) {
	h.payload, h.meta, h.timed = d.Bytes(), d.Bytes(), d.Bool()
}

// A backlog describes the records that a key holds.
type backlog struct {
	size, seq int64
	// waking says that the shared timer is set, for the time wake.
	waking bool
	wake   actor.Time
}

func (b *backlog) EncodeState(e *actor.Encoder) {
	e.Int(b.size)
	e.Int(b.seq)
	e.Bool(b.waking)
	e.Time(b.wake)
}

func (b *backlog) DecodeState(d *actor.Decoder) {
	b.size, b.seq, b.waking, b.wake = d.Int(), d.Int(), d.Bool(), d.Time()
}

// wakeBy makes sure that the shared timer fires at t or before.
func (b *backlog) wakeBy(ctx *actor.Context, t actor.Time) {
	if b.waking {
		if b.wake <= t {
			return
		}
		ctx.CancelTimer(actor.Timer{Time: b.wake, ID: sharedTimer})
	}
	b.waking, b.wake = true, t
	ctx.SetTimer(actor.Timer{Time: t, ID: sharedTimer})
}

func (r *reorder) Setup(s *actor.Setup) error {
	s.Describe("reorder", "Passes records on in the order of their times.")
	s.NeedPayload()
	s.NeedMetadata()
	r.held = actor.NewMap[position, held](s, "held")
	r.backlog = actor.NewState[backlog](s, "backlog")
	r.late = s.Port("late")
	return nil
}

func (r *reorder) Receive(ctx *actor.Context, rec actor.Record) error {
	switch t := rec.Time(); {
	case t < ctx.Watermark():
		ctx.Emit().To(r.late).Forward()
	case t == ctx.Watermark():
		ctx.Forward() // All that was held up to this time has gone.
	default:
		b := r.backlog.Edit(ctx)
		timed := b.size < maxTimed
		r.held.Set(ctx, position{t, b.seq}, held{rec.Payload(), rec.Meta(), timed})
		if b.size, b.seq = b.size+1, b.seq+1; timed {
			ctx.SetTimer(actor.Timer{Time: t, ID: ownTimer})
		} else {
			b.wakeBy(ctx, t)
		}
	}
	return nil
}

func (r *reorder) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	b := r.backlog.Edit(ctx)
	if timer.ID == sharedTimer {
		b.waking = false
	}
	for at, h := range r.held.All(ctx) {
		if at.time > timer.Time {
			if h.timed {
				return nil
			}
			if !ctx.Ending() {
				b.wakeBy(ctx, at.time)
				return nil
			}
		}
		ctx.Emit().WithTime(at.time).WithMetadata(h.meta).SendBytes(h.payload)
		r.held.Delete(ctx, at)
		b.size--
	}
	r.backlog.Clear(ctx)
	ctx.CancelTimers()
	return nil
}
