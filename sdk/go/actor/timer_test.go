package actor_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

// transcribe makes a stage note each timer as "time#id@watermark", and then run a handler.
func transcribe(s stage, then func(*actor.Context, actor.Timer)) func() string {
	var fired []string
	s.onTimer = func(ctx *actor.Context, t actor.Timer) error {
		watermark := fmt.Sprint(int64(ctx.Watermark()))
		if ctx.Watermark() == actor.NoTime {
			watermark = "none"
		}
		fired = append(fired, fmt.Sprintf("%d#%d@%s", t.Time, t.ID, watermark))
		then(ctx, t)
		return nil
	}
	return func() string {
		defer func() { fired = nil }()
		return strings.Join(fired, " ")
	}
}

func TestEventTimersFireInOrderBeforeTheRecord(t *testing.T) {
	s := newStage(t, nil)
	fired := transcribe(s, func(ctx *actor.Context, timer actor.Timer) {
		if timer.Time == 10 {
			ctx.SetTimer(actor.Timer{Time: 15})
			ctx.SetTimer(actor.Timer{Time: 5})
			ctx.CancelTimer(actor.Timer{Time: 18})
		}
	})
	s.do(func(ctx *actor.Context) {
		for _, timer := range []actor.Timer{
			{Time: 20, ID: 2}, {Time: 21}, {Time: 18}, {Time: 20, ID: 1}, {Time: 10}, {Time: 10},
		} {
			ctx.SetTimer(timer)
		}
	})
	s.Restart()
	s.with(actortest.Record{Key: "k", Time: 20}, func(*actor.Context, actor.Record) {
		equal(t, fired(), "10#0@10 5#0@10 15#0@15 20#1@20 20#2@20")
	})
	s.AdvanceWatermark(21)
	equal(t, fired(), "21#0@21")
	equal(t, len(s.Keys()), 0)
}

func TestAnOverdueTimerFiresUnderTheSameCause(t *testing.T) {
	s := newStage(t, nil)
	s.onTimer = func(ctx *actor.Context, _ actor.Timer) error {
		ctx.Emit().Int("watermark", int64(ctx.Watermark())).Send()
		return errors.New("no")
	}
	in := actortest.Record{Key: "k", Time: 9, Payload: "{}"}
	s.with(in, func(ctx *actor.Context, _ actor.Record) { ctx.SetTimer(actor.Timer{Time: 3}) })
	equal(t, s.Take(""), []actortest.Record{{Key: "k", Time: 9, Payload: `{"watermark":9}`}})
	equal(t, s.Rejections(), []actortest.Rejection{{Record: in, Reason: "no"}})
}

func TestAWallTimerSetInACallWaitsForTheNext(t *testing.T) {
	s := newStage(t, nil)
	first, second := actor.Timer{Clock: actor.WallClock, ID: 1}, actor.Timer{Clock: actor.WallClock, ID: 2}
	fired := transcribe(s, func(ctx *actor.Context, timer actor.Timer) {
		if timer == first {
			ctx.CancelTimer(second)
			ctx.SetTimer(second)
		}
	})
	s.do(func(ctx *actor.Context) { ctx.SetTimer(second); ctx.SetTimer(first) })
	equal(t, fired(), "")
	s.Send()
	equal(t, fired(), "0#1@none")
	s.Send()
	equal(t, fired(), "0#2@none")
}

func TestTheEndFiresOnlyTheTimersThatWereSet(t *testing.T) {
	s := newStage(t, nil)
	fired := transcribe(s, func(ctx *actor.Context, timer actor.Timer) {
		equal(t, ctx.Ending(), true)
		ctx.SetTimer(actor.Timer{Time: timer.Time + 1})
		ctx.SetTimer(actor.Timer{Time: timer.Time - 1})
		ctx.CancelTimer(actor.Timer{Time: 20})
	})
	s.do(func(ctx *actor.Context) {
		equal(t, ctx.Ending(), false)
		for _, timer := range []actor.Timer{{Time: 5, Clock: actor.WallClock}, {Time: 10}, {Time: 20}, {Time: 30}} {
			ctx.SetTimer(timer)
		}
	})
	s.End()
	equal(t, fired(), "10#0@10 30#0@30 5#0@none")
	equal(t, len(s.Keys()), 0)
}

// chaos sets and cancels timers on both sides of the watermark, by a hash of all that its key has seen.
type chaos struct{ hash actor.State[uint64] }

func (c *chaos) Setup(s *actor.Setup) error {
	c.hash = actor.NewState[uint64](s, "hash")
	return nil
}

func (c *chaos) Receive(ctx *actor.Context, rec actor.Record) error {
	c.step(ctx, rec.Time(), 0)
	return nil
}

func (c *chaos) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	c.step(ctx, timer.Time, timer.ID)
	return nil
}

func (c *chaos) step(ctx *actor.Context, at actor.Time, depth uint32) {
	random := rand.New(rand.NewPCG(c.hash.Get(ctx), uint64(at)<<32^uint64(ctx.Watermark())<<8^uint64(depth)))
	c.hash.Set(ctx, random.Uint64())
	ctx.Emit().Int("depth", int64(depth)).Int("hash", int64(c.hash.Get(ctx))).Send()
	for range random.IntN(3) {
		if depth < 3 {
			ctx.SetTimer(actor.Timer{Time: at + actor.Time(random.IntN(30)-10), ID: depth + 1})
		}
		ctx.CancelTimer(actor.Timer{Time: at + actor.Time(random.IntN(10)), ID: 1})
	}
}

func TestResultsDoNotDependOnBatches(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		records := make([]actortest.Record, 200)
		for i := range records {
			records[i] = actortest.Record{Key: fmt.Sprint(random.IntN(4)), Time: actor.Time(2*i + random.IntN(15))}
		}
		run := func(size int) []actortest.Record {
			h := actortest.New(t, func() actor.Actor { return &chaos{} }, nil)
			h.MaxDelay = 5
			for batch := range slices.Chunk(records, size) {
				if h.Send(batch...); random.IntN(4) == 0 {
					h.Restart()
				}
			}
			h.End()
			// A guest orders each key's results; the host orders those of different keys.
			out := h.Take("")
			slices.SortStableFunc(out, func(a, b actortest.Record) int { return strings.Compare(a.Key, b.Key) })
			return out
		}
		want := run(1)
		if len(want) < 2*len(records) {
			t.Fatalf("seed %d: only %d results, so few timers fired", seed, len(want))
		}
		for _, size := range []int{2, 7, 64, len(records)} {
			if !slices.EqualFunc(run(size), want, func(a, b actortest.Record) bool {
				return a.Time == b.Time && a.Payload == b.Payload
			}) {
				t.Errorf("seed %d: batches of %d give other results than batches of 1", seed, size)
			}
		}
	}
}

func TestTimerMistakes(t *testing.T) {
	wantPanic(t, "more than 1024 timers", func() {
		newStage(nil, nil).do(func(ctx *actor.Context) {
			for i := range actor.Time(1025) {
				ctx.SetTimer(actor.Timer{Time: 1 + i})
			}
		})
	})
	wantPanic(t, "calls WallClockOnly", func() {
		newStage(nil, (*actor.Setup).WallClockOnly).do(func(ctx *actor.Context) { ctx.SetTimer(actor.Timer{}) })
	})
	wantPanic(t, "no method OnTimer", func() {
		s := &script{receive: func(ctx *actor.Context, _ actor.Record) error {
			ctx.SetTimer(actor.Timer{})
			return nil
		}}
		actortest.New(nil, func() actor.Actor { return struct{ actor.Actor }{s} }, nil).SendJSON("k", "{}")
	})
}
