package opcua

import (
	"cmp"
	"hash/crc64"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/core/tag"
)

// slack is how far behind the input's clock an event time may be. With contactEvery, it is less than max_delay.
const slack = int64(3 * time.Second)

// A reading is a record to be.
type reading struct {
	tag     int
	value   []byte
	quality tag.Quality
	// time is the record's field, and event its event time.
	time, event int64
	// last is what to remember of it.
	last last
}

// last is what is remembered of a tag's latest record. The zero value stands for none.
type last struct {
	// digest covers the value and the quality.
	digest     uint64
	sourceTime int64
}

// A clock follows the newest time of the input's records, and runs on with the host's while there are none.
type clock struct {
	now int64
	// heard is the host's time when it was last set, at a contact with the server.
	heard time.Time
}

// A timeline turns what a server says into records that are news, and that come in order of event time.
//
// A server sends each tag's value again on every new subscription, with the time of its last change, which may be
// months ago. Such a value is dropped if it has been reported. Otherwise its record has that time as a field, but
// counts from the present, so that it is not late and opens no window in the past.
type timeline struct {
	clock
	// polled says that values come whether or not they have changed.
	polled bool
	last   []last
	// events has each tag's latest event time in this run.
	events []int64
}

var null = []byte("null")

func (c *change) quality() tag.Quality {
	switch {
	case c.Status.IsBad():
		return tag.Bad
	case c.Status.IsUncertain():
		return tag.Uncertain
	}
	return tag.Good
}

func (c *change) time(serverTime int64) int64 { return cmp.Or(c.SourceTime, c.ServerTime, serverTime) }

// badDigest is that of every bad value. No other value has it, and none has 0.
const badDigest = 1

func (c *change) digest() uint64 {
	if c.Status.IsBad() {
		return badDigest
	}
	return crc64.Update(uint64(c.quality()), crc64.MakeTable(crc64.ECMA), c.JSON) | 2
}

// place returns the readings for the changes that one contact with the server brought.
func (t *timeline) place(changes []change, serverTime int64, hostTime time.Time) []reading {
	type news struct {
		*change
		before, last last
	}
	var fresh []news
	var newest int64
	for i := range changes {
		c := &changes[i]
		before, now := t.last[c.tag], last{c.digest(), c.SourceTime}
		t.last[c.tag] = now
		if now == before || now.digest == before.digest && (c.Status.IsBad() || t.polled && !c.first) {
			continue
		}
		// A source whose clock is ahead of the server's must not drag the other tags along.
		if fresh = append(fresh, news{c, before, now}); c.time(serverTime) <= serverTime+slack {
			newest = max(newest, c.time(serverTime))
		}
	}
	lastContact := t.now
	t.advance(newest, serverTime, hostTime)

	readings := make([]reading, 0, len(fresh))
	for _, c := range fresh {
		r := reading{tag: c.tag, value: c.JSON, quality: c.quality(), time: c.time(serverTime), last: c.last}
		if r.event = r.time; r.time < lastContact-slack || c.before == (last{}) {
			r.event = max(r.time, t.now-slack)
		}
		r.event = max(r.event, t.events[c.tag])
		// Nobody knows what the tag did while it was not watched, so its former value must not hold for that time.
		since := max(lastContact, t.events[c.tag]) + int64(time.Millisecond)
		unwatched := c.first || c.Status.Overflowed() && r.event > since+slack
		if unwatched && c.before.digest > badDigest && lastContact != 0 && since < r.event {
			readings = append(readings, reading{c.tag, null, tag.Bad, since, since, last{digest: badDigest}})
		}
		if r.quality == tag.Bad {
			r.value = null
		}
		readings, t.events[c.tag] = append(readings, r), min(r.event, max(t.now, serverTime)+slack)
	}
	slices.SortStableFunc(readings, func(a, b reading) int { return cmp.Compare(a.event, b.event) })
	return readings
}

// advance takes the newest time among a contact's records, or 0. The clock never goes back.
func (c *clock) advance(newest, serverTime int64, hostTime time.Time) {
	elapsed := max(int64(hostTime.Sub(c.heard)), 0)
	switch {
	case newest != 0 && newest >= c.now-slack:
		c.now = max(c.now, newest)
	case c.now == 0 || c.heard.IsZero():
	case c.now > max(serverTime, hostTime.UnixNano())+slack: // The server's clock was fast, and has been set right.
		c.now += elapsed / 2
	default:
		c.now += elapsed
	}
	c.heard = hostTime
}
