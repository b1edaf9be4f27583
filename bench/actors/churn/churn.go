// Package churn is an actor that spends about a tenth of a millisecond of CPU on each record.
package churn

import "github.com/brume-edge/brume/sdk/go/actor"

// Churn is slow to compute, but affine: two of its values give all the others.
func Churn(x uint32) uint32 {
	for range 100_000 {
		x = x*1_664_525 + 1_013_904_223
	}
	return x
}

// New returns the actor.
func New() actor.Actor { return &churn{} }

type churn struct{ index actor.Field }

func (c *churn) Setup(s *actor.Setup) error {
	c.index = s.Field("index")
	return nil
}

func (c *churn) Receive(ctx *actor.Context, rec actor.Record) error {
	index, err := rec.Int(c.index)
	if err != nil {
		return err
	}
	ctx.Emit().Int("index", index).Int("chain", int64(Churn(uint32(index)))).Send()
	return nil
}
