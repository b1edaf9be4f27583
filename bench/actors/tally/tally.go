// Package tally is an actor whose every result depends on all the earlier records of its key.
// So if one is lost, repeated or out of order, or state goes astray, the later results are wrong.
package tally

import "github.com/brume-edge/brume/sdk/go/actor"

// Lag is how many records of a key wait in its list, which the host stores apart from single values.
const Lag = 4

// Mix adds a record's index to a chain.
func Mix(chain, index int64) int64 { return (chain*1_000_003 + index + 1) % (1<<31 - 1) }

// New returns the actor.
func New() actor.Actor { return &tally{} }

type tally struct {
	index        actor.Field
	count, chain actor.State[int64]
	recent       actor.List[int64]
}

func (t *tally) Setup(s *actor.Setup) error {
	t.index = s.Field("index")
	t.count, t.chain = actor.NewState[int64](s, "count"), actor.NewState[int64](s, "chain")
	t.recent = actor.NewList[int64](s, "recent")
	return nil
}

func (t *tally) Receive(ctx *actor.Context, rec actor.Record) error {
	index, err := rec.Int(t.index)
	if err != nil {
		return err
	}
	count, chain := t.count.Get(ctx)+1, Mix(t.chain.Get(ctx), index)
	t.count.Set(ctx, count)
	t.chain.Set(ctx, chain)
	var lagged int64
	if t.recent.Push(ctx, index); count > Lag {
		lagged, _ = t.recent.Pop(ctx)
	}
	ctx.Emit().String("key", rec.Key()).Int("index", index).Int("count", count).
		Int("chain", chain).Int("lagged", lagged).Send()
	return nil
}
