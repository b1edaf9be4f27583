// Package alarm is the standard actor that reports when a field leaves its limits, and when it is back.
package alarm

import (
	"time"

	"github.com/brume-edge/brume/plugins/internal/timeline"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &alarm{} }

type alarm struct {
	field, gap        actor.Field
	limits            limits
	onDelay, offDelay time.Duration

	status actor.State[status]
	line   *timeline.Line
	late   actor.Port
}

// A status is what the state route shows of a key, so its names are part of the interface.
type status struct {
	// state is what was last reported, and since is when it began.
	state level
	since actor.Time
	// value is the reading that holds, level is where that lies, and levelSince is when the level began.
	value      actor.Value
	level      level
	levelSince actor.Time `state:"level_since"`
	// lastSeen is the time of the newest reading, which may still wait for the watermark.
	lastSeen actor.Time `state:"last_seen"`
}

func (a *alarm) Setup(s *actor.Setup) error {
	s.Describe("alarm", "Reports when a field passes a limit, and when it is back to normal.")

	a.field = s.Param("field", "The field to watch.").Required().Field()
	err := a.limits.declare(s)
	a.onDelay = delay(s.Param("on_delay", "How long a limit must be passed before the alarm is raised."))
	a.offDelay = delay(s.Param("off_delay", "How long the field must be normal before the alarm ends."))

	a.gap = s.Field("@brume_gap")
	a.status = actor.NewState[status](s, "alarm")
	a.line, a.late = timeline.New(s, a), s.Port("late")
	return err
}

func delay(p *actor.Param) time.Duration {
	d := p.Default("0s").Duration()
	if d < 0 {
		p.Refuse("must be 0s or more")
	}
	return d
}

func (a *alarm) Receive(ctx *actor.Context, rec actor.Record) error {
	value, err := a.read(rec)
	if value.Kind() == actor.KindMissing || !value.Present() && !a.status.Has(ctx) {
		return err
	}
	t := rec.Time()
	if !a.status.Has(ctx) {
		a.status.Set(ctx, status{state: normal, since: t, level: normal, levelSince: t, lastSeen: t})
	}
	// A late reading that is the newest still tells how things stand. Without it, an alarm could stay on for good.
	s := a.status.Edit(ctx)
	if t < min(s.lastSeen, ctx.Watermark()) {
		ctx.Emit().To(a.late).Forward()
		return nil
	}
	s.lastSeen = max(s.lastSeen, t)
	a.line.Add(ctx, timeline.Reading{Value: value, Time: t})
	return nil
}

// read returns a number or a bool, null if the input could not read the field, and otherwise a missing value.
func (a *alarm) read(rec actor.Record) (actor.Value, error) {
	if !rec.Has(a.field) {
		if rec.Has(a.gap) {
			return rec.Value(a.field), nil
		}
		return actor.Value{}, nil
	}
	number, notNumber := rec.Number(a.field)
	if notNumber == nil {
		return number, nil
	}
	if flag, err := rec.Bool(a.field); err == nil {
		return actor.BoolValue(flag), nil
	}
	return actor.Value{}, notNumber
}

func (a *alarm) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	a.line.OnTimer(ctx, timer)
	return nil
}

// Apply implements timeline.Rule.
func (a *alarm) Apply(ctx *actor.Context, at actor.Time, r timeline.Reading) {
	s, value := a.status.Edit(ctx), r.Value
	level := a.limits.level(value, s.level)
	if (level != s.level || !value.Present()) && a.Deadline(ctx) == at { // What ends here has just lasted long enough.
		a.Elapse(ctx, at)
	}
	if !value.Present() { // With no value no delay runs, and the state stays.
		level = s.state
	}
	if level != s.level {
		s.level, s.levelSince = level, at
	}
	if s.value = value; a.Deadline(ctx) == at {
		a.Elapse(ctx, at)
	}
}

// Deadline implements timeline.Rule: it is when the state will follow the level.
func (a *alarm) Deadline(ctx *actor.Context) actor.Time {
	switch s := a.status.Get(ctx); s.level {
	case s.state:
		return timeline.Never
	case normal:
		return s.levelSince.Add(a.offDelay)
	default:
		return s.levelSince.Add(a.onDelay)
	}
}

// Elapse implements timeline.Rule.
func (a *alarm) Elapse(ctx *actor.Context, at actor.Time) {
	s := a.status.Edit(ctx)
	s.state, s.since = s.level, at
	a.line.Emit(ctx, at).String("state", string(s.state)).Value("value", s.value).Send()
}
