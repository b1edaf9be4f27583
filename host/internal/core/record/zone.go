package record

import (
	"fmt"
	"time"
)

// ParseZone reads the option time_zone: a name such as Europe/Berlin, or a fixed offset such as +02:00 or UTC+2.
func ParseZone(name string) (*time.Location, error) {
	if zone, err := time.LoadLocation(name); err == nil {
		return zone, nil
	}
	s := cursor{text: []byte(name)}
	if offset := s.offset(); s.done() {
		return time.FixedZone(name, offset), nil
	}
	return nil, fmt.Errorf(`unknown time zone %q; use a name such as "Europe/Berlin", "UTC" or "Local", `+
		`or a fixed offset such as "+02:00"`, name)
}

// SetBack returns how far the clocks of t's zone were set back at t, which is 0 at nearly all times.
func SetBack(t time.Time) time.Duration {
	_, before := t.Add(-time.Second).Zone()
	_, after := t.Zone()
	return time.Duration(max(before-after, 0)) * time.Second
}

// firstOccurrence returns the earlier time at which the clocks showed the same as at t, or else t.
func firstOccurrence(t time.Time) time.Time {
	if start, _ := t.ZoneBounds(); !start.IsZero() && t.Unix()-start.Unix() < secondsPerDay {
		if shift := SetBack(start); t.Sub(start) < shift {
			return t.Add(-shift)
		}
	}
	return t
}

// offsetOf returns what an abbreviation such as CEST means in t's zone, in the seasons around t.
func offsetOf(abbreviation string, t time.Time) (offset int, ok bool) {
	for _, days := range [...]int{0, -1, 1, -90, 90, -180, 180} {
		if name, offset := t.AddDate(0, 0, days).Zone(); name == abbreviation {
			return offset, true
		}
	}
	return 0, false
}

// zone reads an offset, or an abbreviation such as CEST.
func (c *clock) zone(s *cursor) {
	c.zoned = true
	rest := s.text[s.at:]
	switch name := rest[:capitals(rest)]; string(name) {
	case "", "Z", "UTC", "GMT":
		c.offset = s.offset()
	default:
		c.abbreviation = string(name)
		s.at += len(name)
		s.failed = s.failed || len(name) < 3
	}
}

// capitals counts the capital letters at the start of text.
func capitals(text []byte) (n int) {
	for n < len(text) && text[n]-'A' < 26 {
		n++
	}
	return n
}

// offset reads Z, UTC, GMT, +01, +0100, +01:00 or GMT+1, and returns the seconds east of UTC.
func (s *cursor) offset() int {
	if s.take('Z') || s.take('z') {
		return 0
	}
	named := s.word("UTC") || s.word("GMT")
	if named && (s.follows(" +") || s.follows(" -")) {
		s.at++
	}
	sign := 1
	switch {
	case s.take('-'):
		sign = -1
	case named && s.peek() != '+':
		return 0
	default:
		s.need('+')
	}
	hours, minutes := s.number(1, 2), 0
	if s.take(':') || s.peek()-'0' <= 9 {
		minutes = s.number(2, 2)
	}
	if hours > 23 || minutes > 59 {
		s.failed = true
	}
	return sign * (hours*3600 + minutes*60)
}
