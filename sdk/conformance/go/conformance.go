// Package conformance is the conformance actor in Go.
package conformance

import (
	"errors"
	"iter"
	"math"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &conformance{} }

type conformance struct {
	limit    float64
	count, x int64
	label    string
	strict   bool
	within   time.Duration
	tags     []string

	op, name, arg, at, id actor.Field
	cell                  actor.State[actor.Value]
	words                 actor.Map[string, string]
	numbers               actor.Map[int64, int64]
	alarm                 actor.Port
	seen                  actor.Counter
}

func (c *conformance) Setup(s *actor.Setup) error {
	s.Describe("conformance", "Does what its records say")
	c.label = s.Param("label", "Some text").Required().ShapesState().String()
	c.limit = s.Param("limit", "A number").Default(80.5).Float()
	count := s.Param("count", "A whole number").Default(3)
	if c.count = count.Int(); c.count < 0 {
		count.Refuse("must not be negative")
	}
	c.strict = s.Param("strict", "A bool").Default(false).Bool()
	c.within = s.Param("within", "A duration").Default(5 * time.Second).Duration()
	c.tags = s.Param("tags", "A list").Strings()
	c.x = s.Param("point", "A table").Get("x").Int()

	c.op, c.name, c.arg, c.at, c.id = s.Field("op"), s.Field("name"), s.Field("arg"), s.Field("at"), s.Field("id")
	s.Field("op")
	c.cell = actor.NewState[actor.Value](s, "cell")
	c.words = actor.NewMap[string, string](s, "words")
	c.numbers = actor.NewMap[int64, int64](s, "numbers")
	s.Port("late")
	c.alarm = s.Port("alarm")
	s.LossCounter("unused")
	c.seen = s.Counter("seen")
	s.NeedPayload()
	s.NeedMetadata()
	s.StateVersion(2, 1)
	s.MergeWith(c.merge)
	return nil
}

func (c *conformance) merge(ctx *actor.Context, part actor.Part) error {
	value, _ := c.cell.In(ctx, part)
	own, _ := c.cell.Get(ctx).Int()
	added, _ := value.Int()
	c.cell.Set(ctx, actor.IntValue(100*own+10*added+int64(ctx.Watermark())))
	return nil
}

func (c *conformance) Receive(ctx *actor.Context, rec actor.Record) error {
	name, arg := rec.Value(c.name).String(), rec.Value(c.arg)
	at, _ := rec.Value(c.at).Int()
	id, _ := rec.Value(c.id).Int()
	timer := actor.Timer{Time: actor.Time(at), ID: uint32(id)}
	if name == "wall" {
		timer.Clock = actor.WallClock
	}

	switch rec.Value(c.op).String() {
	case "params":
		out := ctx.Emit().String("label", c.label).Float("limit", c.limit).Int("count", c.count)
		out.Bool("strict", c.strict).Int("within", int64(c.within)).Int("x", c.x).List("tags")
		for _, tag := range c.tags {
			out.String("", tag)
		}
		out.Send()
	case "about":
		ctx.Emit().String("key", rec.Key()).String("source", rec.Source()).Int("time", int64(rec.Time())).
			Int("arrival", int64(rec.Arrival())).Int("now", int64(ctx.Now())).Value("watermark", watermark(ctx)).Send()
	case "echo":
		ctx.Emit().Value("arg", arg).Send()
	case "value":
		ctx.Emit().SendValue(arg)
	case "read":
		return c.read(ctx, rec, name)
	case "equal":
		ctx.Emit().SendValue(actor.BoolValue(arg.Equal(c.cell.Get(ctx))))
	case "member":
		ctx.Emit().SendValue(ctx.Unfold(arg).Get(name))
	case "zone":
		zone, ok := ctx.Zone(name)
		if !ok {
			return errors.New("no such zone")
		}
		ctx.Emit().SendValue(actor.IntValue(int64(zone.Offset(actor.Time(at)).Seconds())))
	case "kinds":
		ctx.Emit().Float("nan", math.NaN()).Time("time", 1500000000).Bytes("bytes", []byte{0xff}).
			JSON("json", []byte("[1,\n2]")).
			List("list").Value("", actor.Value{}).Table("").Bool("deep", true).Send()
	case "payload":
		ctx.Emit().SendBytes(rec.Payload())
	case "meta":
		out := ctx.Emit().WithMetadata(rec.Meta()).List("names")
		for name := range rec.Meta().All() {
			out.String("", name)
		}
		out.Send()
	case "route":
		ctx.Emit().To(c.alarm).WithKey(name).WithTime(actor.Time(at)).WithMeta("h", "v").Forward()
	case "set":
		c.set(ctx, arg)
	case "get":
		ctx.Emit().Value("cell", c.cell.Get(ctx)).Send()
	case "swap":
		old := c.cell.Get(ctx)
		c.set(ctx, actor.StringValue(name))
		c.set(ctx, arg)
		ctx.Emit().Value("cell", old).Send()
	case "put":
		c.words.Set(ctx, name, arg.String())
	case "lookup":
		out := ctx.Emit()
		if word, ok := c.words.Get(ctx, name); ok {
			out.String("word", word)
		}
		out.Send()
	case "delete":
		c.words.Delete(ctx, name)
	case "all":
		walk(ctx, c.words.All(ctx))
	case "from":
		walk(ctx, c.words.From(ctx, name))
	case "back":
		walk(ctx, c.words.Backward(ctx))
	case "before":
		walk(ctx, c.words.Before(ctx, name))
	case "number":
		c.numbers.Set(ctx, at, id)
	case "drain":
		for key, value := range c.numbers.All(ctx) {
			c.numbers.Delete(ctx, key)
			ctx.Emit().Int("at", key).Int("id", value).Send()
		}
	case "timer":
		ctx.SetTimer(timer)
	case "cancel":
		ctx.CancelTimer(timer)
	case "timers":
		for timer.ID = 0; int64(timer.ID) < id; timer.ID++ {
			ctx.SetTimer(timer)
		}
	case "count":
		c.seen.Add(ctx, at)
	case "log":
		ctx.Log(actor.Level(id), name)
	case "fail":
		c.set(ctx, arg)
		ctx.Emit().SendValue(arg)
		ctx.Emit().Int("never", 1)
		return errors.New(name)
	case "panic":
		c.set(ctx, arg)
		panic(name)
	}
	return nil
}

func (c *conformance) read(ctx *actor.Context, rec actor.Record, as string) (err error) {
	out := ctx.Emit()
	switch as {
	case "float":
		var f float64
		f, err = rec.Float(c.arg)
		out.Float(as, f)
	case "int":
		var n int64
		n, err = rec.Int(c.arg)
		out.Int(as, n)
	case "bool":
		var b bool
		b, err = rec.Bool(c.arg)
		out.Bool(as, b)
	case "time":
		var t actor.Time
		t, err = rec.Timestamp(c.arg)
		out.Time(as, t)
	}
	if err == nil {
		out.Send()
	}
	return err
}

func (c *conformance) set(ctx *actor.Context, v actor.Value) {
	if v.Kind() == actor.KindMissing {
		c.cell.Clear(ctx)
	} else {
		c.cell.Set(ctx, v)
	}
}

// OnTimer reports the timer, and then does what its id says.
func (c *conformance) OnTimer(ctx *actor.Context, t actor.Timer) error {
	out := ctx.Emit().Int("id", int64(t.ID)).Int("at", int64(t.Time)).Value("watermark", watermark(ctx)).
		Value("cell", c.cell.Get(ctx))
	if ctx.Ending() {
		out.String("ending", ctx.Key())
	}
	out.Send()
	next := actor.Timer{Time: t.Time, ID: 9, Clock: t.Clock}
	switch t.ID {
	case 1:
		ctx.SetTimer(actor.Timer{Time: t.Time + 10, ID: 1, Clock: t.Clock})
	case 2:
		ctx.SetTimer(actor.Timer{Time: t.Time - 5})
	case 3:
		ctx.CancelTimer(next)
	case 4:
		ctx.CancelTimer(next)
		ctx.SetTimer(next)
	case 5:
		return errors.New("the timer failed")
	case 6:
		panic("the timer panicked")
	}
	return nil
}

func (c *conformance) Upgrade(ctx *actor.Context, from int) error {
	old, _ := c.cell.Get(ctx).Int()
	c.cell.Set(ctx, actor.IntValue(10*old+int64(from)))
	return nil
}

func watermark(ctx *actor.Context) actor.Value {
	if ctx.Watermark() == actor.NoTime {
		return actor.Value{}
	}
	return actor.IntValue(int64(ctx.Watermark()))
}

func walk(ctx *actor.Context, entries iter.Seq2[string, string]) {
	out := ctx.Emit()
	for key, value := range entries {
		out.String(key, value)
	}
	out.Send()
}
