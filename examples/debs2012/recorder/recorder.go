// Recorder passes on the raw readings from some time before each trigger until
// some time after it. Its node needs order = "time".
package main

import (
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

func init() { actor.Register(New) }
func main() {}

// New returns the actor.
func New() actor.Actor { return &recorder{} }

type recorder struct {
	trigger       string
	before, after time.Duration
	// recent are the readings that a trigger could still ask for.
	recent actor.List[reading]
	// until is when the recording stops.
	until actor.State[actor.Time]
}

type reading struct {
	time    actor.Time
	payload []byte
}

func (r *recorder) Setup(s *actor.Setup) error {
	r.trigger = s.Param("trigger", "The entry of from whose records start a recording.").
		Required().OneOf(s.Sources()...)
	r.before = s.Param("before", "How far a recording reaches back.").Required().Duration()
	r.after = s.Param("after", "How long it goes on after the last trigger.").Required().Duration()
	r.recent = actor.NewList[reading](s, "recent")
	r.until = actor.NewState[actor.Time](s, "until")
	s.NeedPayload()
	return nil
}

func (r *recorder) Receive(ctx *actor.Context, rec actor.Record) error {
	for old := range r.recent.All(ctx) {
		if rec.Time().Sub(old.time) < r.before {
			break
		}
		r.recent.Pop(ctx)
	}
	switch {
	case rec.Source() == r.trigger:
		for held := range r.recent.All(ctx) {
			ctx.Emit().SendBytes(held.payload)
		}
		r.recent.Clear(ctx)
		r.until.Set(ctx, rec.Time().Add(r.after))
	case r.until.Has(ctx) && rec.Time() <= r.until.Get(ctx):
		ctx.Forward()
	default:
		r.recent.Push(ctx, reading{rec.Time(), rec.Payload()})
	}
	return nil
}
