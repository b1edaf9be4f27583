// Package probe is an actor that uses every import, to compare the hosts that can run it.
package probe

import (
	"strings"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &probe{} }

type probe struct {
	field actor.Field
	zone  actor.Zone
	seen  actor.Map[string, int]
	tally actor.State[tally]
}

type tally struct {
	kinds map[actor.Kind]int
	last  actor.Value
}

func (p *probe) Setup(s *actor.Setup) error {
	p.field = s.Param("field", "").Default("a.b.c").Field()
	p.zone = s.Param("zone", "").Default("Europe/Berlin").Zone()
	p.seen = actor.NewMap[string, int](s, "seen")
	p.tally = actor.NewState[tally](s, "tally")
	return nil
}

func (p *probe) Receive(ctx *actor.Context, rec actor.Record) error {
	v := rec.Value(p.field)
	switch v.String() {
	case "panic":
		explode()
	case "long key":
		p.seen.Set(ctx, strings.Repeat("k", 2000), 0)
	}
	ctx.Log(actor.LevelDebug, v.String())
	t := p.tally.Edit(ctx)
	if t.kinds == nil {
		t.kinds = map[actor.Kind]int{}
	}
	t.kinds[v.Kind()]++
	out := ctx.Emit().Int("kind", int64(v.Kind())).Int("of_kind", int64(t.kinds[v.Kind()])).Value("last", t.last)
	t.last = ctx.Unfold(v)
	if n, err := rec.Number(p.field); err == nil {
		out.Value("number", n)
	}
	if at, err := rec.Timestamp(p.field); err == nil {
		out.Time("time", at).Float("offset", p.zone.Offset(at).Hours())
	}
	n, _ := p.seen.Get(ctx, v.String())
	if p.seen.Set(ctx, v.String(), n+1); n > 0 {
		p.seen.Delete(ctx, v.String())
	}
	out.List("seen")
	for text := range p.seen.All(ctx) {
		out.Int("", int64(len(text)))
	}
	for text := range p.seen.Backward(ctx) {
		out.Int("", int64(len(text)))
	}
	out.Send()
	return nil
}

func explode() { panic("the probe exploded") }
