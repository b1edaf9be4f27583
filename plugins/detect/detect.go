// Package detect is the standard actor that reports changes of fields.
package detect

import (
	"math"
	"slices"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &detect{} }

type detect struct {
	watched, kept []field
	deadband      float64
	last          actor.State[values]
}

type field struct {
	actor.Field
	name string
}

func (d *detect) Setup(s *actor.Setup) error {
	s.Describe("detect", "Emits a record when watched fields change.")

	watched := s.Param("fields", "The fields to watch.").Required().ShapesState()
	if d.watched = fields(watched); len(d.watched) == 0 {
		watched.Refuse("must name at least one field")
	}
	d.kept = fields(s.Param("keep", "Fields to copy into each emitted record."), "key", "time", "changes")

	deadband := s.Param("deadband", "The least change from the last reported number that counts.").Default(0)
	if d.deadband = deadband.Float(); d.deadband < 0 || math.IsNaN(d.deadband) {
		deadband.Refuse("must be 0 or more")
	}
	d.last = actor.NewState[values](s, "last")
	return nil
}

// fields reads a list of names, which become members of an object and so must differ.
func fields(list *actor.Param, reserved ...string) []field {
	var all []field
	for _, item := range list.List() {
		f := field{item.Field(), item.String()}
		if slices.Contains(reserved, f.name) {
			item.Refuse("cannot be " + f.name + ", which every emitted record already has")
		} else if slices.Contains(all, f) {
			item.Refuse("repeats " + f.name)
		}
		all = append(all, f)
	}
	return all
}

func (d *detect) Receive(ctx *actor.Context, rec actor.Record) error {
	last := d.last.Get(ctx)
	if len(last) != len(d.watched) {
		last = make(values, len(d.watched))
	}
	var out *actor.Emitter
	for i := range d.watched {
		f := &d.watched[i]
		if rec.Equal(f.Field, last[i]) || !rec.Has(f.Field) {
			continue
		}
		now := rec.Value(f.Field)
		if last[i].Present() {
			if d.withinDeadband(last[i], now) {
				continue
			}
			if out == nil {
				out = ctx.Emit().String("key", rec.Key()).Time("time", rec.Time()).Table("changes")
			}
			out.Value(f.name, now)
		}
		last[i] = now
		*d.last.Edit(ctx) = last
	}
	if out != nil {
		out.End()
		for _, f := range d.kept {
			out.Value(f.name, rec.Value(f.Field))
		}
		out.Send()
	}
	return nil
}

func (d *detect) withinDeadband(a, b actor.Value) bool {
	if d.deadband == 0 || !a.IsNumber() || !b.IsNumber() {
		return false
	}
	if m, ok := a.Int(); ok {
		if n, ok := b.Int(); ok {
			return float64(uint64(max(m, n))-uint64(min(m, n))) < d.deadband
		}
	}
	x, _ := a.Float()
	y, _ := b.Float()
	// In binary 0.3 - 0.2 falls just short of 0.1, so allow for the rounding of the readings.
	rounding := 0x1p-51 * max(math.Abs(x), math.Abs(y))
	return math.Abs(x-y)+rounding < d.deadband
}

// values holds the last reported value of each watched field, or its baseline.
type values []actor.Value

func (vs *values) EncodeState(e *actor.Encoder) {
	for _, v := range *vs {
		e.Value(v)
	}
}

func (vs *values) DecodeState(d *actor.Decoder) {
	list := (*vs)[:0]
	for d.More() {
		list = append(list, d.Value())
	}
	*vs = list
}
