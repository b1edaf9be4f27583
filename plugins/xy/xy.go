// Package xy is the standard actor that turns fields into numeric points for a plot.
package xy

import (
	"errors"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &xy{} }

type xy struct{ series []series }

type series struct {
	name string
	x, y actor.Field
	// byTime says that x is the event time.
	byTime bool
}

func (a *xy) Setup(s *actor.Setup) error {
	s.Describe("xy", "Emits a numeric point for each series, for plotting.")

	list := s.Param("series", "Tables of name, x and y. The name defaults to y's, and x to the event time.").Required()
	for _, item := range list.List() {
		name, x, y := item.Get("name"), item.Get("x"), item.Get("y").Required()
		a.series = append(a.series, series{name.Default(y.String()).String(), x.Field(), y.Field(), !x.Given()})
	}
	if len(a.series) == 0 {
		list.Refuse("must hold at least one series")
	}
	return nil
}

// Receive plots every series that it can, so that one bad field does not blank the others.
func (a *xy) Receive(ctx *actor.Context, rec actor.Record) (first error) {
	for i := range a.series {
		if err := a.series[i].plot(ctx, rec); first == nil {
			first = err
		}
	}
	return first
}

func (s *series) plot(ctx *actor.Context, rec actor.Record) error {
	if !rec.Has(s.y) || !s.byTime && !rec.Has(s.x) {
		return nil
	}
	x, err := s.readX(rec)
	if err != nil {
		return err
	}
	y, err := s.readY(rec)
	if err != nil {
		return err
	}
	ctx.Emit().String("key", rec.Key()).String("series", s.name).Value("x", x).Value("y", y).Send()
	return nil
}

func (s *series) readX(rec actor.Record) (actor.Value, error) {
	if s.byTime {
		return milliseconds(rec.Time()), nil
	}
	x, err := rec.Number(s.x)
	if err == nil {
		return x, nil
	}
	if t, err := rec.Timestamp(s.x); err == nil {
		return milliseconds(t), nil
	}
	return x, errors.New(err.Error() + " or a time")
}

// readY plots a digital signal as 1 or 0.
func (s *series) readY(rec actor.Record) (actor.Value, error) {
	switch on, ok := rec.Value(s.y).Bool(); {
	case !ok:
		return rec.Number(s.y)
	case on:
		return actor.IntValue(1), nil
	}
	return actor.IntValue(0), nil
}

// milliseconds converts the whole part and the fraction apart, since a float cannot hold a time's nanoseconds.
func milliseconds(t actor.Time) actor.Value {
	whole, fraction := int64(t)/1e6, int64(t)%1e6
	if fraction == 0 {
		return actor.IntValue(whole)
	}
	return actor.FloatValue(float64(whole) + float64(fraction)/1e6)
}
