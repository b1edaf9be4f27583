//go:build wasip1

// Unruly counts each key's records, and then does what a record's field "do" says, however unwise.
package main

import (
	"errors"
	"os"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

func init() { actor.Register(func() actor.Actor { return &unruly{} }) }
func main() {}

type unruly struct {
	do, n    actor.Field
	count    actor.State[int64]
	last     actor.State[actor.Value]
	minutely bool
}

func (u *unruly) Setup(s *actor.Setup) error {
	u.minutely = s.Param("minutely", "Emit only each minute's count.").Default(false).Bool()
	u.count, u.last = actor.NewState[int64](s, "count"), actor.NewState[actor.Value](s, "last")
	u.do, u.n = s.Field("do"), s.Field("n")
	s.NeedPayload()
	misbehave(s.Param("at_start", "What to do when starting.").String())
	return nil
}

func (u *unruly) Receive(ctx *actor.Context, rec actor.Record) error {
	count := u.count.Get(ctx) + 1
	u.count.Set(ctx, count)
	if u.minutely {
		ctx.SetTimer(actor.Timer{Time: rec.Time().Truncate(time.Minute).Add(time.Minute)})
		return nil
	}
	switch do, _ := rec.String(u.do); do {
	case "forward":
		ctx.Forward()
	case "swap":
		ctx.Emit().Value("was", u.last.Get(ctx)).Send()
		u.last.Set(ctx, rec.Value(u.n))
	case "divide":
		n, err := rec.Float(u.n)
		ctx.Emit().Float("inverse", 1/n).Float("ratio", n/n).Send()
		return err
	case "flood":
		for block := make([]byte, 1<<20); ; {
			ctx.Emit().SendBytes(block)
		}
	case "shout":
		for range 100_000 {
			ctx.Log(actor.LevelWarn, "shouting")
		}
	default:
		ctx.Emit().String("key", rec.Key()).Int("count", count).Send()
		misbehave(do)
	}
	return nil
}

func (u *unruly) OnTimer(ctx *actor.Context, _ actor.Timer) error {
	ctx.Emit().String("key", ctx.Key()).Int("count", u.count.Get(ctx)).Send()
	u.count.Clear(ctx)
	return nil
}

var hoard [][]byte

func misbehave(how string) {
	switch how {
	case "panic":
		panic(errors.New("the valve is stuck"))
	case "exit":
		os.Exit(7)
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 4<<20))
		}
	case "spin":
		for {
		}
	case "fill":
		for block := make([]byte, 8<<20); ; {
			clear(block)
		}
	case "sleep":
		time.Sleep(time.Hour)
	case "recurse":
		descend(0)
	case "stray":
		rawLog(1, 0xfff00000, 64)
	}
}

func descend(depth int) int { return descend(depth+1) + depth }

//go:wasmimport brume log
func rawLog(level, address, length uint32)
