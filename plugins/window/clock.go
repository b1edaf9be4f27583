package window

import (
	"math"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// arrivalLag is how long windows by arrival wait for records that have been read but are still on their way.
const arrivalLag = time.Second

// A clock is the kind of time that windows are measured in.
type clock struct {
	kind actor.Clock
	// lag is how far behind the wall clock the windows close.
	lag time.Duration
}

// read returns a record's time, and the time up to which windows have closed.
func (c clock) read(ctx *actor.Context, rec actor.Record) (t, now actor.Time) {
	if c.kind == actor.EventClock {
		return rec.Time(), ctx.Watermark()
	}
	if now = ctx.Now().Add(-c.lag); c.lag == 0 {
		return now, now
	}
	// A record that was held up for longer counts in a window that is still open.
	return max(rec.Arrival(), now), now
}

func (c clock) timer(id uint32, at actor.Time) actor.Timer {
	return actor.Timer{Time: at.Add(c.lag), ID: id, Clock: c.kind}
}

// reached returns the time up to which a timer closes windows.
func (c clock) reached(ctx *actor.Context, timer actor.Timer) actor.Time {
	switch {
	case ctx.Ending():
		return math.MaxInt64
	case c.kind == actor.WallClock:
		return ctx.Now().Add(-c.lag)
	}
	return timer.Time
}
