package actor_test

import (
	"fmt"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

// overheat reports each machine once, when it first passes the limit.
type overheat struct {
	temp  actor.Field
	hot   actor.State[bool]
	limit float64
}

func (o *overheat) Setup(s *actor.Setup) error {
	o.temp = s.Field("temp")
	o.hot = actor.NewState[bool](s, "hot")
	o.limit = s.Param("limit", "The highest normal temperature.").Default(80).Float()
	return nil
}

func (o *overheat) Receive(ctx *actor.Context, rec actor.Record) error {
	temp, err := rec.Float(o.temp)
	if err != nil {
		return err
	}
	hot := temp > o.limit
	if hot && !o.hot.Get(ctx) {
		ctx.Emit().String("machine", rec.Key()).Float("temp", temp).Send()
	}
	o.hot.Set(ctx, hot)
	return nil
}

func printAll(h *actortest.Harness) {
	for _, r := range h.Take("") {
		fmt.Println(r.Payload)
	}
}

func Example() {
	h := actortest.New(nil, func() actor.Actor { return &overheat{} }, actortest.Params{"limit": 90})
	h.SendJSON("press-1", `{"temp": 85}`, `{"temp": 91.5}`, `{"temp": 95}`, `{"temp": "off"}`)
	printAll(h)
	fmt.Println(h.Rejections()[0].Reason)
	// Output:
	// {"machine":"press-1","temp":91.5}
	// field "temp" is "off", not a number
}

// watchdog reports a machine that has been silent for a minute.
type watchdog struct{}

func (watchdog) Setup(s *actor.Setup) error {
	s.WallClockOnly()
	return nil
}

func (watchdog) Receive(ctx *actor.Context, _ actor.Record) error {
	ctx.CancelTimers()
	ctx.SetTimer(actor.Timer{Clock: actor.WallClock, Time: ctx.Now().Add(time.Minute)})
	return nil
}

func (watchdog) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	ctx.Emit().String("silent", ctx.Key()).Time("at", timer.Time).Send()
	return nil
}

func ExampleTimer() {
	h := actortest.New(nil, func() actor.Actor { return watchdog{} }, nil)
	h.SendJSON("press-1", `{}`)
	h.AdvanceClock(40 * time.Second)
	h.SendJSON("press-1", `{}`)
	h.AdvanceClock(time.Hour)
	printAll(h)
	// Output: {"silent":"press-1","at":"1970-01-01T00:01:40Z"}
}

// perMinute counts records in each minute of event time.
type perMinute struct{ counts actor.Map[actor.Time, int64] }

func (p *perMinute) Setup(s *actor.Setup) error {
	p.counts = actor.NewMap[actor.Time, int64](s, "counts")
	return nil
}

func (p *perMinute) Receive(ctx *actor.Context, rec actor.Record) error {
	end := rec.Time().Truncate(time.Minute).Add(time.Minute)
	n, _ := p.counts.Get(ctx, end)
	p.counts.Set(ctx, end, n+1)
	ctx.SetTimer(actor.Timer{Time: end})
	return nil
}

func (p *perMinute) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	n, _ := p.counts.Get(ctx, timer.Time)
	p.counts.Delete(ctx, timer.Time)
	ctx.Emit().Time("end", timer.Time).Int("count", n).Send()
	return nil
}

func ExampleMap() {
	h := actortest.New(nil, func() actor.Actor { return &perMinute{} }, nil)
	h.MaxDelay = 30 * time.Second
	for _, seconds := range []actor.Time{10, 70, 50, 100} {
		h.Send(actortest.Record{Time: seconds * actor.Time(time.Second)})
	}
	h.End()
	printAll(h)
	fmt.Println(len(h.Keys()), "keys left")
	// Output:
	// {"end":"1970-01-01T00:01:00Z","count":2}
	// {"end":"1970-01-01T00:02:00Z","count":2}
	// 0 keys left
}
