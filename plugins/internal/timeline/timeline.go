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

// A Rule follows the readings, of type R, of the current key.
type Rule[R any] interface {
	// Apply takes the next reading.
	Apply(ctx *actor.Context, at actor.Time, reading R)
	// Deadline returns when to call Elapse, or Never. Readings of that very time come first.
	Deadline(ctx *actor.Context) actor.Time
	// Elapse handles the deadline, and must move it on.
	Elapse(ctx *actor.Context, at actor.Time)
}

// A Line drives a Rule. It uses the event timers with the id 0, and the states "waiting" and "queue".
type Line[R any] struct {
	rule    Rule[R]
	waiting actor.Map[position, R]
	queue   actor.State[queue]
	// floor is the earliest event time that a result of the current handler can have without being late.
	floor actor.Time
}

type position struct {
	time actor.Time
	seq  int64
}

// A queue describes a key's waiting readings, of which first is the earliest, and its timer.
type queue struct {
	size, seq   int64
	first, wake actor.Time
}

func (q *queue) EncodeState(e *actor.Encoder) {
	e.Int(q.size)
	e.Int(q.seq)
	e.Int(int64(q.first))
	e.Int(int64(q.wake))
}

func (q *queue) DecodeState(d *actor.Decoder) {
	q.size, q.seq, q.first, q.wake = d.Int(), d.Int(), actor.Time(d.Int()), actor.Time(d.Int())
}

// New declares a line's state.
func New[R any](s *actor.Setup, rule Rule[R]) *Line[R] {
	return &Line[R]{
		rule: rule, waiting: actor.NewMap[position, R](s, "waiting"), queue: actor.NewState[queue](s, "queue"),
	}
}

// Add takes a reading from Receive. A late one cannot change the past, so it counts from the watermark.
func (l *Line[R]) Add(ctx *actor.Context, at actor.Time, reading R) {
	q, watermark := l.load(ctx), ctx.Watermark()
	if l.floor = watermark; at > watermark {
		l.waiting.Set(ctx, position{at, q.seq}, reading)
		q.size, q.seq, q.first = q.size+1, q.seq+1, min(q.first, at)
	} else {
		l.play(ctx, &q, watermark, at)
		// A silence leaves the watermark 1 ns past a deadline, which would show in the results.
		l.rule.Apply(ctx, max(at, watermark.Truncate(time.Microsecond)), reading)
	}
	l.play(ctx, &q, watermark, at)
	l.store(ctx, q)
}

// Reschedule moves the timer, after the actor has changed the deadline by itself.
func (l *Line[R]) Reschedule(ctx *actor.Context) { l.store(ctx, l.load(ctx)) }

// OnTimer handles the line's timer. When the input ends, time ends at its latest record.
func (l *Line[R]) OnTimer(ctx *actor.Context, timer actor.Timer) {
	q, until := l.load(ctx), timer.Time
	if ctx.Ending() {
		until = Never
	}
	l.floor, q.wake = actor.NoTime, Never
	l.play(ctx, &q, until, actor.NoTime)
	l.store(ctx, q)
}

// Waiting reports whether the key has readings that the rule is yet to get.
func (l *Line[R]) Waiting(ctx *actor.Context) bool {
	_, _, ok := l.waiting.First(ctx)
	return ok
}

// Emit starts a result, with the members key and time.
func (l *Line[R]) Emit(ctx *actor.Context, at actor.Time) *actor.Emitter {
	return ctx.Emit().WithTime(max(at, l.floor)).String("key", ctx.Key()).Time("time", at)
}

// play gives the rule the readings up to a watermark, and the deadlines before it.
func (l *Line[R]) play(ctx *actor.Context, q *queue, watermark, seen actor.Time) {
	for {
		switch deadline := l.deadline(ctx, q, seen); {
		case q.size > 0 && q.first <= min(watermark, deadline):
			at, reading, _ := l.waiting.First(ctx)
			l.waiting.Delete(ctx, at)
			if q.size, q.first = q.size-1, Never; q.size > 0 {
				next, _, _ := l.waiting.First(ctx)
				q.first = next.time
			}
			seen = max(seen, at.time)
			l.rule.Apply(ctx, at.time, reading)
		case deadline < watermark:
			l.rule.Elapse(ctx, deadline)
		default:
			return
		}
	}
}

// deadline returns the rule's, unless it lies past the end of the input. An earlier actor's last results may be later
// than that end, so time goes on to the reading that has been seen and to those that wait.
func (l *Line[R]) deadline(ctx *actor.Context, q *queue, seen actor.Time) actor.Time {
	deadline := l.rule.Deadline(ctx)
	if end, ended := ctx.InputEnd(); (ended || ctx.Ending()) && q.size == 0 && deadline > max(end, seen) {
		return Never
	}
	return deadline
}

func (l *Line[R]) load(ctx *actor.Context) queue {
	if l.queue.Has(ctx) {
		return l.queue.Get(ctx)
	}
	return queue{first: Never, wake: Never}
}

// store sets the timer for whatever comes next. More readings of a deadline's time can come until 1 ns after it.
func (l *Line[R]) store(ctx *actor.Context, q queue) {
	wake := min(q.first, l.deadline(ctx, &q, actor.NoTime).Add(1))
	if wake != q.wake {
		ctx.CancelTimer(actor.Timer{Time: q.wake})
		if q.wake = wake; wake != Never {
			ctx.SetTimer(actor.Timer{Time: wake})
		}
	}
	if wake == Never {
		l.queue.Clear(ctx)
	} else {
		l.queue.Set(ctx, q)
	}
}
