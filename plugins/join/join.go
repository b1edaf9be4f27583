// Package join is the standard actor that pairs the records of two sources
// that have the same key and are close in event time.
package join

import (
	"math"
	"strings"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &join{} }

type join struct {
	left, right side
	within      time.Duration
	keepLeft    bool
	late        actor.Port
	// due is the time of the key's one timer, which is for its oldest record.
	due actor.State[actor.Time]
}

type side struct {
	source string
	held   actor.Map[position, held]
}

// A position orders held records by time, and then by arrival.
type position struct {
	time actor.Time
	nth  int64
}

type held struct {
	payload []byte
	// wanting marks a record that is to be reported if it finds no partner. Both fields are stored under their names.
	wanting bool
}

func (j *join) Setup(s *actor.Setup) error {
	s.Describe("join", "Pairs the records of two sources that have the same key and are close in time.")

	left := s.Param("left", "The entry of from that gives the left records.")
	right := s.Param("right", "The entry of from that gives the right records.")
	j.left, j.right = newSide(s, left), newSide(s, right)
	if j.left.source == j.right.source {
		right.Refuse("must differ from left")
	} else if j.left.source != "" && j.right.source != "" && len(s.Sources()) > 2 {
		right.Refuse("and left must be the only entries of from, which has " + strings.Join(s.Sources(), ", "))
	}
	within := s.Param("within", "How far apart the times of a pair may be.").Required().ShapesState()
	if j.within = within.Duration(); j.within < 0 {
		within.Refuse("must not be negative")
	}
	kind := s.Param("kind", "inner, or left to report left records with no partner too.").Default("inner").ShapesState()
	j.keepLeft = kind.OneOf("inner", "left") == "left"

	j.late = s.Port("late")
	j.due = actor.NewState[actor.Time](s, "due")
	s.NeedPayload()
	return nil
}

func newSide(s *actor.Setup, p *actor.Param) side {
	return side{p.Required().ShapesState().OneOf(s.Sources()...), actor.NewMap[position, held](s, p.Name())}
}

func (j *join) Receive(ctx *actor.Context, rec actor.Record) error {
	t := rec.Time()
	if t < rec.Watermark() {
		ctx.Emit().To(j.late).Forward()
		return nil
	}
	payload, err := rec.JSON()
	if err != nil {
		return err
	}
	isLeft := rec.Source() == j.left.source
	own, other := j.right, j.left
	if isLeft {
		own, other = other, own
	}
	wanting := isLeft && j.keepLeft
	for at, partner := range other.held.From(ctx, position{time: t.Add(-j.within)}) {
		if at.time > t.Add(j.within) {
			break
		}
		if wanting = false; isLeft {
			emit(ctx, max(t, at.time), payload, partner.payload)
		} else {
			emit(ctx, max(t, at.time), partner.payload, payload)
		}
		if partner.wanting {
			other.held.Set(ctx, at, held{payload: partner.payload})
		}
	}
	own.held.Set(ctx, own.nextPosition(ctx, t), held{payload, wanting})
	j.expireBy(ctx, t)
	return nil
}

// nextPosition returns the position after the held records of time t.
func (s side) nextPosition(ctx *actor.Context, t actor.Time) position {
	if last, ok := s.held.KeyBefore(ctx, position{t, math.MaxInt64}); ok && last.time == t {
		return position{t, last.nth + 1}
	}
	return position{time: t}
}

// expireBy makes the timer fire no later than when a record of time t can find no more partners.
func (j *join) expireBy(ctx *actor.Context, t actor.Time) {
	due := t.Add(j.within).Add(1)
	if j.due.Has(ctx) {
		due = min(due, j.due.Get(ctx))
	}
	ctx.CancelTimers()
	ctx.SetTimer(actor.Timer{Time: due})
	j.due.Set(ctx, due)
}

func (j *join) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	j.due.Clear(ctx)
	j.expire(ctx, j.left, timer.Time, j.keepLeft)
	j.expire(ctx, j.right, timer.Time, false)
	return nil
}

// expire deletes a side's records that can find no partner at now or later. With report it emits those that had none.
func (j *join) expire(ctx *actor.Context, s side, now actor.Time, report bool) {
	for at, ok := s.held.KeyFrom(ctx, position{time: actor.NoTime}); ok; at, ok = s.held.KeyFrom(ctx, at) {
		deadline := at.time.Add(j.within)
		if deadline.Add(1) > now && !ctx.Ending() {
			j.expireBy(ctx, at.time)
			return
		}
		if report {
			if record, _ := s.held.Get(ctx, at); record.wanting {
				emit(ctx, deadline, record.payload, nil) // At its own time it would be behind the watermark.
			}
		}
		s.held.Delete(ctx, at)
	}
}

func emit(ctx *actor.Context, t actor.Time, left, right []byte) {
	ctx.Emit().WithTime(t).String("key", ctx.Key()).Time("time", t).JSON("left", left).JSON("right", right).Send()
}
