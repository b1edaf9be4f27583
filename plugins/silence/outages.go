package silence

import (
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// outages works out, by each key's own clock, when Brume began to listen again after it was stopped or cut off.
// The key's silence counts afresh from then, since it may have sent any number of records in between.
type outages struct {
	clocks actor.State[clocks]
	latest actor.State[outage]
}

// clocks are what the host's clock and the key's read at one moment.
type clocks struct{ host, key actor.Time }

func (c *clocks) EncodeState(e *actor.Encoder) {
	e.Time(c.host)
	e.Time(c.key)
}

func (c *clocks) DecodeState(d *actor.Decoder) { c.host, c.key = d.Time(), d.Time() }

// An outage is kept until the key has a reading from after its end.
type outage struct {
	end actor.Time
	// until, if excused is set, is what the deadline counts from.
	excused bool
	until   actor.Time
}

func newOutages(s *actor.Setup) outages {
	s.NeedOutages()
	return outages{actor.NewState[clocks](s, "clocks"), actor.NewState[outage](s, "outage")}
}

// notice stores an outage that has ended since the clocks were last compared.
func (o outages) notice(ctx *actor.Context) {
	resumed, ok := ctx.Resumed()
	if c := o.clocks.Get(ctx); ok && o.clocks.Has(ctx) && resumed > c.host {
		end := c.key.Add(resumed.Sub(c.host).Round(time.Millisecond))
		o.clocks.Set(ctx, clocks{resumed, end})
		o.latest.Edit(ctx).end = end
	}
}

// heard takes the time of a record that has just come.
func (o outages) heard(ctx *actor.Context, t actor.Time) {
	if _, lossy := ctx.Resumed(); !lossy {
		return
	}
	if o.notice(ctx); !o.clocks.Has(ctx) || t >= o.clocks.Get(ctx).key {
		o.clocks.Set(ctx, clocks{ctx.Now(), t})
	}
}

// reported takes the time of the reading that the deadline now counts from.
func (o outages) reported(ctx *actor.Context, at actor.Time) {
	if !o.latest.Has(ctx) {
		return
	}
	if latest := o.latest.Edit(ctx); at >= latest.end {
		o.latest.Clear(ctx)
	} else {
		latest.excused = false
	}
}

// forget starts afresh with a key whose clock now reads t.
func (o outages) forget(ctx *actor.Context, t actor.Time) {
	o.clocks.Set(ctx, clocks{ctx.Now(), t})
	o.latest.Clear(ctx)
}

// excuse makes the deadline count from the end of the latest outage, which records have taken event time into or past.
func (o outages) excuse(ctx *actor.Context) {
	if o.notice(ctx); o.latest.Has(ctx) {
		latest := o.latest.Edit(ctx)
		latest.excused, latest.until = true, latest.end
	}
}

// excuseIdle is excuse when nothing has come, so that event time still lags by the outage and will not reach its end.
// The deadline counts from when Brume began to listen, but only once, or a link that keeps failing would put it off for
// ever.
func (o outages) excuseIdle(ctx *actor.Context, now actor.Time) {
	if o.notice(ctx); o.latest.Has(ctx) && !o.latest.Get(ctx).excused {
		resumed, _ := ctx.Resumed()
		latest := o.latest.Edit(ctx)
		latest.excused, latest.until = true, min(latest.end, now.Add(resumed.Sub(ctx.Now()).Round(time.Millisecond)))
	}
}

// excusedUntil returns the time that an outage makes the deadline count from, or NoTime.
func (o outages) excusedUntil(ctx *actor.Context) actor.Time {
	if latest := o.latest.Get(ctx); latest.excused {
		return latest.until
	}
	return actor.NoTime
}
