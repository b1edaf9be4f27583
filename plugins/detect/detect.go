// Package detect is the standard actor that reports changes of fields.
package detect

import (
	"math"
	"slices"
	"time"

	"github.com/brume-edge/brume/plugins/internal/numeric"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &detect{} }

type detect struct {
	watched, kept fields
	deadband      float64
	first         bool
	heartbeat     time.Duration

	last actor.State[values]
	// reported is the time from which the heartbeat counts. It is declared only if there is one.
	reported actor.State[actor.Time]
	spare    values
}

const spareValues = 256

type fields struct {
	names  []string
	fields []actor.Field
}

func (d *detect) Setup(s *actor.Setup) error {
	s.Describe("detect", "Emits a record when watched fields change.")

	watched := s.Param("fields", "The fields to watch.").Required()
	if d.watched = declare(watched, (*actor.Param).Field); len(d.watched.names) == 0 {
		watched.Refuse("must name at least one field")
	}
	keep := s.Param("keep", "Fields to copy into each emitted record.")
	d.kept = declare(keep, (*actor.Param).Identifier, "key", "time", "changes")

	deadband := s.Param("deadband", "The least change from the last reported number that counts.").Default(0)
	if d.deadband = deadband.Float(); d.deadband < 0 || math.IsNaN(d.deadband) {
		deadband.Refuse("must be 0 or more")
	}
	d.first = s.Param("first", "Report a field's first value too.").Default(false).Bool()
	heartbeat := s.Param("heartbeat", "Repeat the values with the first reading that comes this long after a report.")
	if d.heartbeat = heartbeat.Duration(); d.heartbeat > 0 {
		d.reported = actor.NewState[actor.Time](s, "reported")
		if slices.Contains(d.kept.names, "heartbeat") {
			keep.Refuse("cannot have heartbeat, which marks the records that repeat the values")
		}
	} else if heartbeat.Given() {
		heartbeat.Refuse("must be longer than 0")
	}
	s.StateVersion(1, 0)
	s.Layout(fieldsLayout, d.watched.names)
	d.last = actor.NewState[values](s, "last")
	return nil
}

// declare reads a list of names, which become members of an object and so must differ.
func declare(list *actor.Param, as func(*actor.Param) actor.Field, reserved ...string) (all fields) {
	for _, item := range list.List() {
		field, name := as(item), item.String()
		if slices.Contains(reserved, name) {
			item.Refuse("cannot be " + name + ", which every emitted record already has")
		} else if slices.Contains(all.names, name) {
			item.Refuse("repeats " + name)
		}
		all.names, all.fields = append(all.names, name), append(all.fields, field)
	}
	return all
}

func (d *detect) Receive(ctx *actor.Context, rec actor.Record) error {
	i := rec.FirstChange(d.watched.fields, d.last.Get(ctx))
	if reported := i >= 0 && d.report(ctx, rec, i); d.heartbeat > 0 {
		d.beat(ctx, rec, reported)
	}
	return nil
}

// report handles a record whose first change is in field i, and says whether it has emitted one.
func (d *detect) report(ctx *actor.Context, rec actor.Record, i int) bool {
	fields, last := d.watched.fields, d.last.Edit(ctx)
	if len(*last) == 0 && !d.first {
		*last = d.baseline(rec)
		return false
	}
	if missing := len(fields) - len(*last); missing > 0 {
		*last = append(*last, make(values, missing)...)
	}
	var out *actor.Emitter
	for skip := 0; skip >= 0; skip = rec.FirstChange(fields[i:], (*last)[i:]) {
		changed := i + skip
		i = changed + 1
		was, now := (*last)[changed], rec.Value(fields[changed])
		if d.deadband > 0 && d.withinDeadband(was, now) || hasText(was, now) && numeric.Equal(was, now) {
			continue
		}
		if (*last)[changed] = now; !was.Present() && !d.first {
			continue // the first value is only a baseline
		}
		if out == nil {
			out = begin(ctx, rec)
		}
		out.Value(d.watched.names[changed], now)
	}
	if out != nil {
		d.send(out.End(), rec)
	}
	return out != nil
}

// baseline returns the values in a key's first record. Many keys share an allocation, which is slow in a module.
func (d *detect) baseline(rec actor.Record) values {
	n := len(d.watched.fields)
	if len(d.spare) < n {
		d.spare = make(values, max(n, spareValues))
	}
	first := d.spare[:n:n]
	d.spare = d.spare[n:]
	for i, field := range d.watched.fields {
		if v := rec.Value(field); v.Present() {
			first[i] = v
		}
	}
	return first
}

// begin starts a report, and opens its changes.
func begin(ctx *actor.Context, rec actor.Record) *actor.Emitter {
	return ctx.Emit().String("key", rec.Key()).Time("time", rec.Time()).Table("changes")
}

// send adds the kept fields to a report, and sends it.
func (d *detect) send(out *actor.Emitter, rec actor.Record) {
	for i, field := range d.kept.fields {
		out.Value(d.kept.names[i], rec.Value(field))
	}
	out.Send()
}

func hasText(a, b actor.Value) bool {
	return a.Kind() == actor.KindString || b.Kind() == actor.KindString
}

func (d *detect) withinDeadband(a, b actor.Value) bool {
	a, _ = a.Number()
	if b, _ = b.Number(); !a.Present() || !b.Present() {
		return false
	}
	if m, ok := numeric.Widen(a); ok {
		if n, ok := numeric.Widen(b); ok {
			step, _ := m.Minus(n).Value().Float()
			return math.Abs(step) < d.deadband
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

const fieldsLayout actor.Layout = 0

func (vs *values) EncodeState(e *actor.Encoder) {
	e.Layout(fieldsLayout)
	for _, v := range *vs {
		e.Value(v)
	}
}

func (vs *values) DecodeState(d *actor.Decoder) {
	indexes := d.Layout(fieldsLayout)
	if *vs = d.Values((*vs)[:0]); indexes != nil {
		*vs = vs.at(indexes)
	}
}

// at returns the values at the given indexes. A new field, at -1, has no value yet.
func (vs values) at(indexes []int) values {
	moved := make(values, len(indexes))
	for i, index := range indexes {
		if index >= 0 && index < len(vs) {
			moved[i] = vs[index]
		}
	}
	return moved
}
