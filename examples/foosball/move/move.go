// Move compares consecutive positions, and reports those that differ along an axis.
package main

import (
	"errors"
	"math"

	"github.com/brume-edge/brume/sdk/go/actor"
)

func init() { actor.Register(func() actor.Actor { return &move{} }) }
func main() {}

type move struct {
	x, y   actor.Field
	alongY bool
	last   actor.State[position]
}

type position struct {
	time actor.Time
	x, y float64
}

func (m *move) Setup(s *actor.Setup) error {
	m.x, m.y = s.Field("x"), s.Field("y")
	m.alongY = s.Param("axis", "The axis to watch.").Required().OneOf("x", "y") == "y"
	m.last = actor.NewState[position](s, "last")
	return nil
}

func (m *move) Receive(ctx *actor.Context, rec actor.Record) error {
	x, errX := rec.Float(m.x)
	y, errY := rec.Float(m.y)
	if err := errors.Join(errX, errY); err != nil {
		return err
	}
	last, known := m.last.Get(ctx), m.last.Has(ctx)
	m.last.Set(ctx, position{rec.Time(), x, y})

	along, across := math.Abs(x-last.x), math.Abs(y-last.y)
	if m.alongY {
		along, across = across, along
	}
	// Less than a pixel is the camera's noise.
	if known && along >= 1 && math.Atan2(across, along) <= math.Pi/8 {
		ctx.Emit().Time("start", last.time).Time("end", rec.Time()).Float("x", x).Float("y", y).Send()
	}
	return nil
}
