// Package aggregate sums up records. Its summaries can be merged in any order,
// which is what lets windows share them and take records out of order.
package aggregate

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// maxListed bounds the bytes of one value in the list of distinct or collect, or among those of time_in.
const maxListed = 1024

// A Set is the aggregates that an actor was asked for.
type Set struct {
	aggregates []aggregate
	held       []Held
	gap        actor.Field
	limit      int
	row        Row

	truncated, incomplete actor.Counter
}

// Declare reads a table such as { n = "count()" }, whose names may not be any of reserved.
// Lists hold at most limit values. It declares the actor's first two layouts.
func Declare(s *actor.Setup, table *actor.Param, limit int, reserved ...string) *Set {
	set := &Set{limit: limit, truncated: s.LossCounter("truncated"), incomplete: s.Counter("incomplete")}
	members := table.Members()
	if len(members) == 0 {
		table.Refuse(`must name at least one aggregate, as in { n = "count()" }`)
	}
	// State of version 0 has them in this order, and so do results.
	slices.SortFunc(members, func(a, b *actor.Param) int { return strings.Compare(a.Name(), b.Name()) })
	var all, held []string
	for _, member := range members {
		if member.Name() == "truncated" || slices.Contains(reserved, member.Name()) {
			member.Refuse("has a name that results use for something else; choose another")
		}
		a := parse(s, member)
		if a.function.holds() {
			set.gap = s.Field(gapField)
			set.held, held = append(set.held, Held{&a, len(all), limit}), append(held, a.stateName())
		}
		set.aggregates, all = append(set.aggregates, a), append(all, a.stateName())
	}
	s.Layout(layout, all)
	s.Layout(heldLayout, held)
	return set
}

// RefuseHeld refuses the aggregates whose readings hold, for a kind of window in which they mean nothing.
func (s *Set) RefuseHeld(table *actor.Param, kind string) {
	for _, h := range s.held {
		table.Get(h.name).Refuse("calls " + h.called + ", which follows a value from one window into the next, and " +
			kind + ` have no fixed edges in time; give the window a size, such as "1h"`)
	}
}

// KeepSpan makes summaries remember the range of their event times. See [Summary.Span].
func (s *Set) KeepSpan() { s.aggregates = append(s.aggregates, aggregate{function: span}) }

// A Row is what one record gives each aggregate.
type Row struct {
	time   actor.Time
	values []actor.Value
	gap    bool
}

// Read checks a record and takes its values, which last until the next Read.
func (s *Set) Read(rec actor.Record) (*Row, error) {
	s.row.time, s.row.values = rec.Time(), s.row.values[:0]
	for i := range s.aggregates {
		a := &s.aggregates[i]
		v := actor.BoolValue(true)
		if a.fieldName != "" {
			v = rec.Value(a.field)
		}
		if v.Kind() > actor.KindNull && !v.IsNumber() && a.function != count {
			var err error
			if v, err = a.admit(rec, v); err != nil {
				return nil, a.explain(err)
			}
		}
		s.row.values = append(s.row.values, v)
	}
	s.row.gap = len(s.held) > 0 && rec.Has(s.gap)
	for _, h := range s.held {
		if err := h.inRange(s.row.values[h.index]); err != nil {
			return nil, h.explain(err)
		}
	}
	return &s.row, nil
}

func (a *aggregate) explain(err error) error {
	return errors.New(a.name + " = " + a.call() + ": " + err.Error())
}

// admit converts a value that is not a number to the type that the aggregate takes.
func (a *aggregate) admit(rec actor.Record, v actor.Value) (actor.Value, error) {
	switch a.function {
	case integral, delta:
		if on, err := rec.Bool(a.field); on {
			return actor.IntValue(1), nil
		} else if err == nil {
			return actor.IntValue(0), nil
		}
		fallthrough
	case sum, least, most, mean, stddev, quantile:
		if n, err := rec.Number(a.field); err == nil {
			return n, nil
		}
		f, err := rec.Float(a.field) // It also reads whole numbers past 64 bits.
		return actor.FloatValue(f), err
	case distinct, collect, timeIn:
		if size := len(v.String()); size > maxListed {
			return v, errors.New("the value has " + strconv.Itoa(size) + " bytes, and a list takes values of at most " +
				strconv.Itoa(maxListed))
		}
	}
	return v, nil
}

// Empty returns the summary of no records.
func (s *Set) Empty() Summary {
	summary := make(Summary, len(s.aggregates))
	for i := range summary {
		summary[i].function = s.aggregates[i].function
	}
	return summary
}

// Add counts a row in a summary that came from Empty. Among rows of equal time, seq gives the order.
func (s *Set) Add(to Summary, row *Row, seq int64) {
	for i := range to {
		if v := row.values[i]; v.Present() {
			to[i].add(item{v, row.time, seq}, s.limit)
		}
	}
}

// Merge adds one summary to another, and returns that. Either may be nil, for no
// records. The result shares no memory with from.
func (s *Set) Merge(to, from Summary) Summary {
	if len(to) == 0 && len(from) > 0 {
		to = s.Empty()
	}
	for i := range from {
		to[i].merge(&from[i], s.limit)
	}
	return to
}

// Write adds each aggregate to a record, then the names of those that lack some records, if any:
// lists that were cut short, and aggregates that were added too late, which are null.
func (s *Set) Write(ctx *actor.Context, out *actor.Emitter, summary Summary) {
	var cut []string
	for i := range summary {
		switch name, p := s.aggregates[i].name, &summary[i]; {
		case p.function == span:
		case p.function != s.aggregates[i].function:
			out.Value(name, actor.NullValue())
			s.incomplete.Add(ctx, 1)
			cut = append(cut, name)
		case p.function == distinct, p.function == collect:
			out.List(name)
			for _, it := range p.items[:min(len(p.items), s.limit)] {
				out.Value("", it.value)
			}
			if out.End(); p.cut || len(p.items) > s.limit {
				s.truncated.Add(ctx, 1)
				cut = append(cut, name)
			}
		case p.function == timeIn:
			out.Table(name)
			p.trimTimes(s.limit)
			for _, b := range *p.times() {
				out.Float(b.key, float64(b.amount)/1e9)
			}
			if out.End(); p.cut {
				s.truncated.Add(ctx, 1)
				cut = append(cut, name)
			}
		default:
			out.Value(name, p.result(&s.aggregates[i]))
		}
	}
	if len(cut) > 0 {
		out.List("truncated")
		for _, name := range cut {
			out.String("", name)
		}
		out.End()
	}
}
