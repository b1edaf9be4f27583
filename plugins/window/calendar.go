package window

import (
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

const day = 24 * time.Hour

// A calendar converts between instants and local time. Local time is what a zone's clocks read, except that it stands
// still while they repeat an hour. The zero calendar is UTC.
//
// It assumes that a zone changes its offset at most once in two days.
type calendar struct {
	zone  actor.Zone
	zoned bool
	// hourly leaves out the offset's whole hours. Windows that begin in every hour stay aligned
	// without them, and so keep their length when the clocks change.
	hourly bool
}

func (c *calendar) offset(t actor.Time) time.Duration {
	offset := c.zone.Offset(t)
	if c.hourly {
		return (offset%time.Hour + time.Hour) % time.Hour
	}
	return offset
}

// local returns the latest that the clocks have read by the instant t.
func (c *calendar) local(t actor.Time) actor.Time {
	if !c.zoned {
		return t
	}
	before, now := c.offset(t.Add(-day)), c.offset(t)
	if before > now {
		return max(t.Add(now), c.change(t.Add(-day), t).Add(before)-1)
	}
	return t.Add(now)
}

// instant returns when the clocks first read local, or jumped over it.
func (c *calendar) instant(local actor.Time) actor.Time {
	if !c.zoned {
		return local
	}
	before, after := c.offset(local.Add(-day)), c.offset(local.Add(day))
	if before != after {
		if change := c.change(local.Add(-day), local.Add(day)); local.Add(-before) >= change {
			return max(local.Add(-after), change)
		}
	}
	return local.Add(-before)
}

// change returns the first instant with a new offset, between two that differ. It is a whole second.
func (c *calendar) change(from, to actor.Time) actor.Time {
	from, to = from.Truncate(time.Second), to.Truncate(time.Second)
	for old := c.offset(from); to.Sub(from) > time.Second; {
		if middle := from.Add(to.Sub(from) / 2).Truncate(time.Second); c.offset(middle) == old {
			from = middle
		} else {
			to = middle
		}
	}
	return to
}
