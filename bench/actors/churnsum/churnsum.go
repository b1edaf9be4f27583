// Package churnsum is churn with state: it also emits the sum of a key's results for each second of event time.
package churnsum

import (
	"time"

	"github.com/brume-edge/brume/bench/actors/churn"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &churnSum{} }

type churnSum struct {
	index actor.Field
	sum   actor.State[int64]
}

func (c *churnSum) Setup(s *actor.Setup) error {
	c.index, c.sum = s.Field("index"), actor.NewState[int64](s, "sum")
	if s.Param("merges", "Whether to say that the sum merges.").Default(true).Bool() {
		s.MergeWith(c.merge)
	}
	return nil
}

func (c *churnSum) Receive(ctx *actor.Context, rec actor.Record) error {
	index, err := rec.Int(c.index)
	if err != nil {
		return err
	}
	chain := int64(churn.Churn(uint32(index)))
	*c.sum.Edit(ctx) += chain
	ctx.SetTimer(actor.Timer{Time: rec.Time().Truncate(time.Second).Add(time.Second)})
	ctx.Emit().Int("index", index).Int("chain", chain).Send()
	return nil
}

func (c *churnSum) merge(ctx *actor.Context, part actor.Part) error {
	if sum, ok := c.sum.In(ctx, part); ok {
		*c.sum.Edit(ctx) += sum
	}
	return nil
}

func (c *churnSum) OnTimer(ctx *actor.Context, _ actor.Timer) error {
	ctx.Emit().Int("sum", c.sum.Get(ctx)).Send()
	c.sum.Clear(ctx)
	return nil
}
