// Package correlate is the standard actor that measures how long one field
// takes to follow another. It reads the records that detect emits.
package correlate

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/brume-edge/brume/plugins/internal/numeric"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// maxValues bounds the values remembered for one pair and key, in case y is not a discrete signal.
const maxValues = 256

// New returns the actor.
func New() actor.Actor { return &correlate{} }

type correlate struct {
	pairs     []pair
	within    time.Duration
	forgotten actor.Counter

	memory actor.State[memory]
	// separate holds the state of version 0, which has one value for each pair.
	separate map[int]actor.State[changes]
	// oldIndexes has each pair's index in separate, or -1.
	oldIndexes []int
}

type pair struct {
	xName, yName string
	x, y         actor.Field
}

func (c *correlate) Setup(s *actor.Setup) error {
	s.Describe("correlate", "Emits the time from a change of y to the change of x to the same value.")

	pairs := s.Param("pairs", "Tables of x and y, two fields that detect watches.").Required()
	var followed []string
	for _, item := range pairs.List() {
		var p pair
		p.xName, p.x = changed(s, item.Get("x"))
		p.yName, p.y = changed(s, item.Get("y"))
		c.pairs, followed = append(c.pairs, p), append(followed, p.yName)
	}
	if len(c.pairs) == 0 {
		pairs.Refuse("must hold at least one pair")
	}
	within := s.Param("within", "The longest delay to report. By default there is no limit.")
	if c.within = within.Duration(); within.Given() && c.within <= 0 {
		within.Refuse("must be positive")
	}
	c.forgotten = s.LossCounter("forgotten")

	s.NeedPayload()
	s.StateVersion(1, 0)
	c.memory, c.separate = actor.NewState[memory](s, "changes"), map[int]actor.State[changes]{}
	c.oldIndexes = s.Layout(pairsLayout, followed)
	for _, index := range c.oldIndexes {
		if _, declared := c.separate[index]; index >= 0 && !declared {
			c.separate[index] = actor.NewState[changes](s, "pairs."+strconv.Itoa(index))
		}
	}
	return nil
}

// Upgrade gathers the pairs' changes into one value.
func (c *correlate) Upgrade(ctx *actor.Context, _ int) error {
	all := make(memory, len(c.pairs))
	for i, index := range c.oldIndexes {
		if index >= 0 {
			all[i] = slices.Clone(c.separate[index].Get(ctx))
		}
	}
	for _, state := range c.separate {
		state.Clear(ctx)
	}
	c.memory.Set(ctx, all)
	return nil
}

// changed declares the member of detect's changes that a param names.
func changed(s *actor.Setup, p *actor.Param) (string, actor.Field) {
	name := p.Required().String()
	if name == "" {
		p.Refuse("must name a field")
	}
	return name, s.Field("changes." + name)
}

func (c *correlate) Receive(ctx *actor.Context, rec actor.Record) error {
	// Reading the state drops the pairs that an edit has removed.
	if c.memory.Get(ctx); isHeartbeat(ctx, rec.Payload()) {
		return nil
	}
	for i := range c.pairs {
		p := &c.pairs[i]
		// When both change in one record, x is matched against the earlier change of y.
		if rec.Has(p.x) {
			c.match(ctx, rec, i)
		}
		if rec.Has(p.y) {
			c.remember(ctx, rec, i)
		}
	}
	return nil
}

// isHeartbeat reports whether detect has only repeated the values. The mark is not declared as a field, since Brume
// warns of a field that no record has.
func isHeartbeat(ctx *actor.Context, payload []byte) bool {
	return bytes.Contains(payload, []byte(`"heartbeat"`)) &&
		ctx.Unfold(actor.JSONValue(payload)).Get("heartbeat") == actor.BoolValue(true)
}

func (c *correlate) match(ctx *actor.Context, rec actor.Record, n int) {
	p, all := &c.pairs[n], c.memory.Get(ctx)
	if len(all) == 0 {
		return
	}
	value, earlier := rec.Value(p.x), all[n]
	i := earlier.index(value)
	if i < 0 {
		return
	}
	since := earlier[i].time
	delay := rec.Time().Sub(since)
	if c.within > 0 && delay.Abs() > c.within {
		return
	}
	ctx.Emit().String("key", rec.Key()).Time("time", rec.Time()).Time("since", since).
		String("x", p.xName).String("y", p.yName).Value("value", value).
		Float("dt_ms", float64(delay)/float64(time.Millisecond)).Send()
}

func (c *correlate) remember(ctx *actor.Context, rec actor.Record, n int) {
	all := c.memory.Edit(ctx)
	if len(*all) == 0 {
		*all = make(memory, len(c.pairs))
	}
	value, earlier := rec.Value(c.pairs[n].y), &(*all)[n]
	if i := earlier.index(value); i >= 0 {
		*earlier = slices.Delete(*earlier, i, i+1)
	} else if len(*earlier) >= maxValues {
		if c.within == 0 || rec.Time().Sub((*earlier)[0].time) <= c.within {
			c.forgotten.Add(ctx, 1)
		}
		*earlier = slices.Delete(*earlier, 0, 1)
	}
	*earlier = append(*earlier, change{value, rec.Time()})
}

// memory has the changes of each pair's y.
type memory []changes

const pairsLayout actor.Layout = 0

func (m *memory) EncodeState(e *actor.Encoder) {
	e.Layout(pairsLayout)
	for i := range *m {
		e.Int(int64(len((*m)[i])))
		(*m)[i].EncodeState(e)
	}
}

func (m *memory) DecodeState(d *actor.Decoder) {
	indexes, stored := d.Layout(pairsLayout), (*m)[:0]
	for d.More() {
		stored = slices.Grow(stored, 1)[:len(stored)+1]
		cs := &stored[len(stored)-1]
		*cs = (*cs)[:0]
		for range d.Int() {
			*cs = append(*cs, change{d.Value(), d.Time()})
		}
	}
	if *m = stored; indexes == nil {
		return
	}
	*m = make(memory, len(indexes))
	for i, index := range indexes {
		if index >= 0 {
			(*m)[i] = slices.Clone(stored[index]) // Two pairs may have one y.
		}
	}
}

// changes holds when y last changed to each value, in order of arrival.
type changes []change

type change struct {
	value actor.Value
	time  actor.Time
}

func (cs changes) index(value actor.Value) int {
	return slices.IndexFunc(cs, func(c change) bool { return numeric.Equal(c.value, value) })
}

func (cs *changes) EncodeState(e *actor.Encoder) {
	for _, c := range *cs {
		e.Value(c.value)
		e.Time(c.time)
	}
}

func (cs *changes) DecodeState(d *actor.Decoder) {
	for *cs = (*cs)[:0]; d.More(); {
		*cs = append(*cs, change{d.Value(), d.Time()})
	}
}
