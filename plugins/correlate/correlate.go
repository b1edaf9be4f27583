// Package correlate is the standard actor that measures how long one field
// takes to follow another. It reads the records that detect emits.
package correlate

import (
	"slices"
	"time"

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
}

type pair struct {
	xName, yName string
	x, y         actor.Field
	changes      actor.State[changes]
}

func (c *correlate) Setup(s *actor.Setup) error {
	s.Describe("correlate", "Emits the time from a change of y to the change of x to the same value.")

	pairs := s.Param("pairs", "Tables of x and y, two fields that detect watches.").Required().ShapesState()
	for _, item := range pairs.List() {
		p := pair{changes: actor.NewState[changes](s, "pairs."+item.Name())}
		p.xName, p.x = changed(s, item.Get("x"))
		p.yName, p.y = changed(s, item.Get("y"))
		c.pairs = append(c.pairs, p)
	}
	if len(c.pairs) == 0 {
		pairs.Refuse("must hold at least one pair")
	}
	within := s.Param("within", "The longest delay to report. By default there is no limit.")
	if c.within = within.Duration(); within.Given() && c.within <= 0 {
		within.Refuse("must be positive")
	}
	c.forgotten = s.Counter("forgotten")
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
	for i := range c.pairs {
		p := &c.pairs[i]
		// When both change in one record, x is matched against the earlier change of y.
		if rec.Has(p.x) {
			c.match(ctx, rec, p)
		}
		if rec.Has(p.y) {
			c.remember(ctx, rec, p)
		}
	}
	return nil
}

func (c *correlate) match(ctx *actor.Context, rec actor.Record, p *pair) {
	value, earlier := rec.Value(p.x), p.changes.Get(ctx)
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

func (c *correlate) remember(ctx *actor.Context, rec actor.Record, p *pair) {
	value, earlier := rec.Value(p.y), p.changes.Edit(ctx)
	if i := earlier.index(value); i >= 0 {
		*earlier = slices.Delete(*earlier, i, i+1)
	} else if len(*earlier) >= maxValues {
		*earlier = slices.Delete(*earlier, 0, 1)
		c.forgotten.Add(ctx, 1)
	}
	*earlier = append(*earlier, change{value, rec.Time()})
}

// changes holds when y last changed to each value, in order of arrival.
type changes []change

type change struct {
	value actor.Value
	time  actor.Time
}

func (cs changes) index(value actor.Value) int {
	return slices.IndexFunc(cs, func(c change) bool { return c.value.Equal(value) })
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
