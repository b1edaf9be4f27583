// Package trend is the standard actor that keeps a least-squares line through
// the recent values of a field, and raises an alarm when it climbs.
package trend

import (
	"errors"
	"math"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

const (
	// maxPoints is how many points a key stores one by one. Further points are summed in up to as many slices of the
	// span, so a key has at most about twice that many entries.
	maxPoints = 4096
	// maxValue keeps sums of squares finite.
	maxValue = 1e100
	// maxShrink is how far removals may shrink a sum before its rounding errors could show.
	maxShrink = 1e3
)

// New returns the actor.
func New() actor.Actor { return &trend{} }

type trend struct {
	field actor.Field
	over  time.Duration

	alarms      bool
	increase    float64
	alarmCount  int64
	alarm, late actor.Port
	tooOld      actor.Counter

	line   actor.State[line]
	points actor.Map[actor.Time, fit]
}

// A line is the sum of a key's points.
type line struct {
	fit            fit
	oldest, latest actor.Time
	// summed is the value of latest when fit was last recomputed. The peaks are the largest sums since then.
	summed         actor.Time
	peakXX, peakYY float64
	alarmed        bool
}

func (tr *trend) Setup(s *actor.Setup) error {
	s.Describe("trend", "Fits a least-squares line to the recent values of a field.")

	tr.field = s.Param("field", "The field with the number to follow.").Required().ShapesState().Field()
	over := s.Param("over", "How much event time the line spans.").Required().ShapesState()
	if tr.over = over.Duration(); tr.over <= 0 {
		over.Refuse("must be positive")
	}
	increase := s.Param("alarm_increase", "The growth along the line that raises an alarm, as a fraction: 0.01 is 1%.")
	if tr.alarms, tr.increase = increase.Given(), increase.Float(); !(tr.increase >= 0) {
		increase.Refuse("must be 0 or more")
	}
	count := s.Param("alarm_count", "The fewest values that can raise an alarm.").Default(2)
	if tr.alarmCount = count.Int(); tr.alarmCount < 2 {
		count.Refuse("must be at least 2")
	}

	tr.alarm, tr.late, tr.tooOld = s.Port("alarm"), s.Port("late"), s.Counter("too_old")
	tr.line, tr.points = actor.NewState[line](s, "line"), actor.NewMap[actor.Time, fit](s, "points")
	return nil
}

func (tr *trend) Receive(ctx *actor.Context, rec actor.Record) error {
	if !rec.Has(tr.field) {
		return nil
	}
	y, err := rec.Float(tr.field)
	if err != nil {
		return err
	}
	if !(math.Abs(y) <= maxValue) {
		return errors.New("the value " + actor.FloatValue(y).
			String() + " is too large for a trend, whose limit is 1e100")
	}
	t, l := rec.Time(), tr.line.Edit(ctx)
	if l.fit.count == 0 {
		l.latest, l.summed = t, t
	} else if t > l.latest {
		l.latest = t
		tr.expire(ctx, l)
	}
	if !tr.insert(ctx, l, t, y) {
		tr.tooOld.Add(ctx, 1)
		ctx.Emit().To(tr.late).Forward()
		return nil
	}
	tr.report(ctx, l).Send()
	if tr.alarms {
		tr.watch(ctx, l)
	}
	return nil
}

// insert adds a point, unless it is older than the line.
func (tr *trend) insert(ctx *actor.Context, l *line, t actor.Time, y float64) bool {
	slot := t
	if l.fit.count >= maxPoints {
		slot = t.Truncate(tr.over / maxPoints)
	}
	if l.latest.Sub(slot) >= tr.over {
		return false
	}
	if l.fit.count == 0 || slot < l.oldest {
		l.oldest = slot
	}
	entry, _ := tr.points.Get(ctx, slot)
	entry.add(point(t, y))
	tr.points.Set(ctx, slot, entry)
	l.fit.add(point(t, y))
	l.peakXX, l.peakYY = max(l.peakXX, l.fit.xx), max(l.peakYY, l.fit.yy)
	return true
}

// expire removes the points that the line has moved past.
func (tr *trend) expire(ctx *actor.Context, l *line) {
	if l.latest.Sub(l.oldest) < tr.over {
		return
	}
	for slot, entry := range tr.points.All(ctx) {
		if l.oldest = slot; l.latest.Sub(slot) < tr.over {
			break
		}
		l.fit.remove(entry)
		tr.points.Delete(ctx, slot)
	}
	// Removing leaves rounding errors. Summing afresh once in each span keeps them from
	// adding up, and doing so when a sum collapses leaves no trace of an outlier.
	if l.latest.Sub(l.summed) >= tr.over || l.fit.xx < l.peakXX/maxShrink || l.fit.yy < l.peakYY/maxShrink {
		l.fit = fit{}
		for _, entry := range tr.points.All(ctx) {
			l.fit.add(entry)
		}
		l.summed, l.peakXX, l.peakYY = l.latest, l.fit.xx, l.fit.yy
	}
}

func (tr *trend) report(ctx *actor.Context, l *line) *actor.Emitter {
	slope := actor.NullValue()
	if s, ok := l.fit.slope(); ok {
		slope = actor.FloatValue(s)
	}
	return ctx.Emit().WithTime(l.latest).String("key", ctx.Key()).Time("time", l.latest).
		Value("slope", slope).Float("intercept", l.fit.at(l.latest)).Int("count", l.fit.count)
}

// watch raises the alarm when the growth along the line passes the limit.
func (tr *trend) watch(ctx *actor.Context, l *line) {
	start := l.fit.at(l.oldest)
	increase := (l.fit.at(l.latest) - start) / math.Abs(start)
	high := l.fit.count >= tr.alarmCount && increase > tr.increase
	if high && !l.alarmed {
		tr.report(ctx, l).To(tr.alarm).Time("since", l.oldest).Float("increase", increase).Send()
	}
	l.alarmed = high
}
