package main

import "github.com/brume-edge/brume/sdk/go/actor"

// strokes counts each press's strokes, and reports when it is due for a service.
type strokes struct {
	down    actor.Field
	wasDown actor.State[bool]
	count   actor.State[int64]
	every   int64
}

func newStrokes() actor.Actor { return &strokes{} }

func (a *strokes) Setup(s *actor.Setup) error {
	a.down = s.Field("down")
	a.wasDown = actor.NewState[bool](s, "was_down")
	a.count = actor.NewState[int64](s, "count")
	every := s.Param("every", "The strokes between two services.").Required()
	if a.every = every.Int(); a.every <= 0 {
		every.Refuse("must be positive")
	}
	return nil
}

func (a *strokes) Receive(ctx *actor.Context, rec actor.Record) error {
	down, err := rec.Bool(a.down)
	if err != nil {
		return err
	}
	if down && !a.wasDown.Get(ctx) {
		count := a.count.Get(ctx) + 1
		a.count.Set(ctx, count)
		if count%a.every == 0 {
			ctx.Emit().String("press", rec.Key()).Int("strokes", count).Send()
		}
	}
	a.wasDown.Set(ctx, down)
	return nil
}
