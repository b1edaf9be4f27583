// Package forward is an actor that passes every record on as it came.
package forward

import "github.com/brume-edge/brume/sdk/go/actor"

// New returns the actor.
func New() actor.Actor { return forward{} }

type forward struct{}

func (forward) Setup(s *actor.Setup) error {
	s.NeedPayload()
	return nil
}

func (forward) Receive(ctx *actor.Context, _ actor.Record) error {
	ctx.Emit().Forward()
	return nil
}
