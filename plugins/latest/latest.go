// Package latest is the standard actor that gathers readings of single tags into rows.
package latest

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/brume-edge/brume/plugins/internal/timeline"
	"github.com/brume-edge/brume/sdk/go/actor"
)

const (
	maxNameSize = 255
	// longestRepeat ends the rows of a key that has gone, or whose clock has jumped, if no stale_after does.
	longestRepeat = 24 * time.Hour
)

// New returns the actor.
func New() actor.Actor { return &latest{} }

type latest struct {
	name, value       actor.Field
	every, staleAfter time.Duration

	tags    tags
	row     actor.State[row]
	line    *timeline.Line
	late    actor.Port
	dropped actor.Counter
}

type row struct {
	lastSeen actor.Time `state:"last_seen"`
	// repeating says that a row is due at the time next.
	repeating bool
	next      actor.Time
}

func (l *latest) Setup(s *actor.Setup) error {
	s.Describe("latest", "Gathers readings of single tags into rows with every tag's latest value.")

	l.name = s.Param("name", "The field that holds a tag's name.").Default("tag").Identifier()
	l.value = s.Param("value", "The field that holds its value.").Default("value").Identifier()
	l.every = length(s.Param("every", "The time from one row to the next. By default each reading gives a row."))
	l.staleAfter = length(s.Param("stale_after", "The age past which a value becomes null. By default none does."))

	l.tags, l.row = newTags(s), actor.NewState[row](s, "row")
	l.line, l.late, l.dropped = timeline.New(s, l), s.Port("late"), s.LossCounter("dropped")
	return nil
}

func length(p *actor.Param) time.Duration {
	d := p.Duration()
	if p.Given() && d < time.Millisecond {
		p.Refuse("must be at least 1ms")
	}
	return d
}

func (l *latest) Receive(ctx *actor.Context, rec actor.Record) error {
	name, err := rec.String(l.name)
	switch {
	case err != nil:
		return err
	case name == "key" || name == "time":
		return errors.New("a tag cannot be named " + name + ", which every row already has; rename it in a mapping")
	case name == "" || len(name) > maxNameSize:
		return errors.New("a tag's name must have from 1 to " + strconv.Itoa(maxNameSize) + " bytes")
	}
	// A tag that last changed long ago comes with that time. It is late only if it has had a newer value.
	t := rec.Time()
	if t < ctx.Watermark() {
		all := l.tags.all(ctx)
		if i, known := find(all, name); known && t < all[i].Time {
			ctx.Emit().To(l.late).Forward()
			return nil
		}
	}
	value := actor.NullValue()
	if rec.Has(l.value) {
		value = rec.Value(l.value)
	}
	l.line.Add(ctx, timeline.Reading{Name: name, Value: value, Time: t})
	return nil
}

func (l *latest) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	l.line.OnTimer(ctx, timer)
	return nil
}

// Apply implements timeline.Rule.
func (l *latest) Apply(ctx *actor.Context, at actor.Time, in timeline.Reading) {
	if !l.tags.set(ctx, in) {
		l.dropped.Add(ctx, 1)
		return
	}
	r := l.row.Edit(ctx)
	switch r.lastSeen = at; {
	case l.every == 0:
		r.repeating = false
		l.emit(ctx, at)
	case !r.repeating:
		r.repeating, r.next = true, l.rowAfter(at.Add(-1))
	}
}

func (l *latest) rowAfter(t actor.Time) actor.Time { return t.Truncate(l.every).Add(l.every) }

// Deadline implements timeline.Rule: it is the time of the next row.
func (l *latest) Deadline(ctx *actor.Context) actor.Time {
	if r := l.row.Get(ctx); r.repeating && l.every > 0 {
		return r.next
	}
	return timeline.Never
}

// Elapse implements timeline.Rule.
func (l *latest) Elapse(ctx *actor.Context, at actor.Time) {
	r := l.row.Edit(ctx)
	r.repeating, r.next = at.Sub(r.lastSeen) <= cmp.Or(l.staleAfter, max(longestRepeat, l.every)), l.rowAfter(at)
	if r.repeating || l.staleAfter > 0 { // One row of nulls says that the values no longer hold.
		l.emit(ctx, at)
	}
}

func (l *latest) emit(ctx *actor.Context, at actor.Time) {
	out, whole := l.line.Emit(ctx, at), true
	for _, t := range l.tags.all(ctx) {
		if l.staleAfter > 0 && at.Sub(t.Time) > l.staleAfter {
			t.Value = actor.NullValue()
		}
		out.Value(t.Name, t.Value)
		whole = whole && t.Value.Present()
	}
	if !whole { // This tells later actors that the nulls end the values before them.
		out.WithLocalMeta("brume_gap", "true")
	}
	out.Send()
}
