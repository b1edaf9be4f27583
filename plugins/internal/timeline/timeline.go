// Package timeline plays a key's readings to a rule in the order of their times, together with the rule's deadlines.
// A reading waits until the watermark reaches it, so the order of arrival changes no result.
package timeline

import (
	"math"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// Never is the deadline of a rule that waits for nothing.
const Never actor.Time = math.MaxInt64

// A Rule follows the readings of the current key.
type Rule interface {
	// Apply takes the next reading. It counts from at, which is its own time unless it is late.
	Apply(ctx *actor.Context, at actor.Time, r Reading)
	// Deadline returns when to call Elapse, or Never. Readings of that very time come first.
	Deadline(ctx *actor.Context) actor.Time
	// Elapse handles the deadline, and must move it on.
	Elapse(ctx *actor.Context, at actor.Time)
}

// A Line drives a Rule. It uses the event timers with the id 0, and the states "queue" and "waiting".
type Line struct {
	rule  Rule
	queue actor.State[queue]
	far   spill
	// floor is the earliest event time that a result of the current handler can have without being late.
	floor actor.Time
}

// New declares a line's state.
func New(s *actor.Setup, rule Rule) *Line {
	return &Line{
		rule: rule, queue: actor.NewState[queue](s, "queue"), far: actor.NewMap[position, Reading](s, "waiting"),
	}
}

// Add takes a reading from Receive. A late one cannot change the past, so it counts from the watermark.
func (l *Line) Add(ctx *actor.Context, r Reading) {
	q, watermark := l.queue.Edit(ctx), ctx.Watermark()
	if l.floor = watermark; r.Time > watermark {
		q.push(ctx, l.far, r)
	} else {
		l.play(ctx, q, watermark, r.Time)
		// A silence leaves the watermark 1 ns past a deadline, which would show in the results.
		l.rule.Apply(ctx, max(r.Time, watermark.Truncate(time.Microsecond)), r)
	}
	l.play(ctx, q, watermark, r.Time)
	l.Reschedule(ctx)
}

// OnTimer handles the line's timer. When the input ends, time ends at its latest record.
func (l *Line) OnTimer(ctx *actor.Context, timer actor.Timer) {
	q, until := l.queue.Edit(ctx), timer.Time
	if ctx.Ending() {
		until = Never
	}
	l.floor, q.armed = actor.NoTime, false
	l.play(ctx, q, until, actor.NoTime)
	l.Reschedule(ctx)
}

// Reschedule sets the timer for whatever comes next. An actor calls it after moving the deadline by itself.
func (l *Line) Reschedule(ctx *actor.Context) {
	q := l.queue.Edit(ctx)
	// More readings of a deadline's time can come until 1 ns after it.
	wake := min(q.first(), l.deadline(ctx, q, actor.NoTime).Add(1))
	if q.armed && wake != q.wake {
		ctx.CancelTimer(actor.Timer{Time: q.wake})
	}
	if wake == Never {
		l.queue.Clear(ctx)
		return
	}
	q.armed, q.wake = true, wake
	ctx.SetTimer(actor.Timer{Time: wake})
}

// Waiting reports whether the key has readings that the rule is yet to get.
func (l *Line) Waiting(ctx *actor.Context) bool { return !l.queue.Edit(ctx).empty() }

// Emit starts a result, with the members key and time.
func (l *Line) Emit(ctx *actor.Context, at actor.Time) *actor.Emitter {
	return ctx.Emit().WithTime(max(at, l.floor)).String("key", ctx.Key()).Time("time", at)
}

// play gives the rule the readings up to a watermark, and the deadlines before it.
func (l *Line) play(ctx *actor.Context, q *queue, watermark, seen actor.Time) {
	for {
		switch deadline := l.deadline(ctx, q, seen); {
		case !q.empty() && q.first() <= min(watermark, deadline):
			r := q.pop(ctx, l.far)
			seen = max(seen, r.Time)
			l.rule.Apply(ctx, r.Time, r)
		case deadline < watermark:
			l.rule.Elapse(ctx, deadline)
		default:
			return
		}
	}
}

// deadline returns the rule's, unless it lies past the end of the input. An earlier actor's last results may be later
// than that end, so time goes on to the reading that has been seen and to those that wait.
func (l *Line) deadline(ctx *actor.Context, q *queue, seen actor.Time) actor.Time {
	deadline := l.rule.Deadline(ctx)
	if end, ended := ctx.InputEnd(); (ended || ctx.Ending()) && q.empty() && deadline > max(end, seen) {
		return Never
	}
	return deadline
}
