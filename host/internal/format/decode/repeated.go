package decode

import (
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// This file places local times in the hour that comes twice, when clocks are set back.

const (
	// margin is how long before and after that hour each key's sequence is followed.
	margin = int64(2 * time.Hour)
	// jitter is how far a reading may be from its schedule.
	jitter = int64(30 * time.Second)
	// maxForesight bounds the records that are searched for a key's next times.
	maxForesight = 4096
)

// A clockChange is a moment at which clocks are set back by shift. It is none if shift is 0.
type clockChange struct{ at, shift int64 }

// repeats reports whether t is the first of two times at which the clocks show the same.
func (c clockChange) repeats(t int64) bool { return t >= c.at-c.shift && t < c.at }

func (c clockChange) isNear(t int64) bool { return c.shift != 0 && abs(t-c.at) <= c.shift+margin }

func abs(n int64) int64 { return max(n, -n) }

// clockChanges finds a zone's changes. It keeps the two around the last time that it was asked about.
type clockChanges struct {
	zone       *time.Location
	start, end clockChange
}

// near returns the change that is near t, if any.
func (c *clockChanges) near(t int64) clockChange {
	if t < c.start.at || t >= c.end.at {
		start, end := time.Unix(0, t).In(c.zone).ZoneBounds()
		c.start, c.end = changeAt(start, record.NoTime), changeAt(end, record.EndOfTime)
	}
	switch {
	case c.start.isNear(t):
		return c.start
	case c.end.isNear(t):
		return c.end
	}
	return clockChange{}
}

func changeAt(t time.Time, never int64) clockChange {
	if t.IsZero() || !time.Unix(0, t.UnixNano()).Equal(t) {
		return clockChange{at: never}
	}
	return clockChange{t.UnixNano(), int64(record.SetBack(t))}
}

// A localTime is a record's time that names no offset and is near a change. In the repeated hour it is the earlier.
type localTime struct {
	record int
	key    uint64
	time   int64
	change clockChange
}

// A sequence is how one key's times have run.
type sequence struct {
	last int64
	// step is the distance from the time before last, or 0 if there is none.
	step int64
	// count and countBefore are the numbers of records that have those two times.
	count, countBefore int64
	newestFirst        bool
	// file is where the last record was read, if in this run and in a file.
	file *record.Source
}

// place returns the moment that a key's next time stands for.
func (s *sequence) place(l localTime) int64 {
	t, shift := l.time, l.change.shift
	if !l.change.repeats(t) {
		s.newestFirst = t >= l.change.at
		s.advance(t)
		return t
	}
	direction := int64(1)
	if s.newestFirst {
		direction, t = -1, t+shift
	}
	// A key that reports hourly takes no step back as the hour begins again, but gives one time twice.
	back := (s.last - t) * direction
	hourly := abs(s.step-shift) < jitter && abs(back) < jitter && s.count >= s.countBefore
	if hourly || !s.allows(back, l.change) {
		t += shift * direction
	}
	if (t-s.last)*direction >= 0 {
		s.advance(t)
	}
	return t
}

// allows reports whether a step back is small enough to be a record out of order, and not the hour beginning again.
func (s *sequence) allows(back int64, change clockChange) bool {
	// Beyond this, the other hour is nearer to when the key's next record is due.
	limit := change.shift / 2
	if secondHour := (s.last >= change.at) != s.newestFirst; secondHour {
		limit /= 2
	}
	return back <= 2*jitter || back <= 3*s.step && back < change.shift/4 && back+s.step <= limit
}

func (s *sequence) advance(t int64) {
	if t != s.last {
		s.last, s.step, s.count, s.countBefore = t, abs(t-s.last), 0, s.count
	}
	s.count++
}

// begin returns the sequence of a key whose first time is times[0]. If that is in the repeated hour,
// the key's next times may tell which way they run.
func begin(times []localTime) sequence {
	first := times[0]
	s := sequence{last: first.time}
	if !first.change.repeats(first.time) {
		return s
	}
	last, count, rose := first.time, int64(0), false
	for _, l := range times[:min(len(times), maxForesight)] {
		switch {
		case l.key != first.key || l.change != first.change:
			continue
		case l.time == first.time && last == first.time:
			count++
			continue
		case last == first.time && count%2 == 0 && (l.time-last == 2*l.change.shift ||
			last-l.time == l.change.shift):
			s.step, s.countBefore, rose = l.change.shift, count/2, true // It reports hourly.
		}
		if !l.change.repeats(l.time) {
			if s.newestFirst = l.time < first.time; s.newestFirst && rose {
				s.last += l.change.shift
			}
			break
		}
		last, rose = l.time, rose || l.time > last
	}
	return s
}

// placeLocalTimes corrects the times of the batch's records that are in the second of two equal hours.
func (d *Decoder) placeLocalTimes() {
	h := d.history
	for i, l := range d.local {
		rec := &d.batch.Records[l.record]
		s, known := h.sequences[l.key]
		if !known && !h.makeRoom(l.change) {
			if !h.toldFull {
				d.opts.Log.Warn("too many keys to tell the two hours apart as clocks are set back, so some get the "+
					"first; send times with their offset", "limit", maxSequences, "origin", rec.Origin.String())
			}
			h.toldFull = true
			continue
		}
		// A file that follows one which has left the hour behind starts afresh.
		afresh := s.file != nil && inFile(rec) && s.file.Name != rec.Origin.Source.Name &&
			s.last >= l.change.at+l.change.shift
		if !known || afresh || !l.change.isNear(s.last) {
			s = begin(d.local[i:])
		}
		if rec.Time = s.place(l); inFile(rec) {
			s.file = rec.Origin.Source
		}
		h.set(l.key, s)
	}
}

// noteSlack tells a first pass how much later than they say the batch's times may be.
func (d *Decoder) noteSlack() {
	b := d.batch
	for i := range b.Records {
		if change := d.changes.near(b.Records[i].Time); change.repeats(b.Records[i].Time) {
			b.Slack = max(b.Slack, change.shift)
		}
	}
}
