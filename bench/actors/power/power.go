// Package power is an actor that turns every reading into a summary of its three phases.
// bench/stock/power.yaml does the same in Bloblang.
package power

import (
	"math"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &power{} }

type power struct {
	index, running actor.Field
	phases         [3]actor.Field
}

func (p *power) Setup(s *actor.Setup) error {
	p.index, p.running = s.Field("index"), s.Field("bm05")
	p.phases = [...]actor.Field{s.Field("mf01"), s.Field("mf02"), s.Field("mf03")}
	return nil
}

func (p *power) Receive(ctx *actor.Context, rec actor.Record) error {
	total, least, most := 0.0, math.Inf(1), math.Inf(-1)
	for _, phase := range p.phases {
		watts, err := rec.Float(phase)
		if err != nil {
			return err
		}
		total, least, most = total+watts, min(least, watts), max(most, watts)
	}
	running, err := rec.Bool(p.running)
	if err != nil {
		return err
	}
	ctx.Emit().
		String("machine", rec.Key()).
		Time("time", rec.Time()).
		Value("index", rec.Value(p.index)).
		Float("power_kw", total/1000).
		Float("imbalance", (most-least)/total).
		Bool("running", running).
		Send()
	return nil
}
