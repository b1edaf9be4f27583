package record

import (
	"bytes"
	"time"
)

// A clock is a date and time of day as they were written.
type clock struct {
	year, month, day     int
	hour, minute, second int
	nanos                int
	// offset is in seconds east of UTC. It counts if zoned is set.
	offset int
	zoned  bool
	// abbreviation, such as CEST, stands in place of offset.
	abbreviation string
}

// set takes the date and time from t.
func (c *clock) set(t time.Time) {
	year, month, day := t.Date()
	c.year, c.month, c.day, c.nanos = year, int(month), day, t.Nanosecond()
	c.hour, c.minute, c.second = t.Clock()
}

func (c *clock) valid() bool {
	// A leap second is the first second of the next minute.
	return c.month >= 1 && c.month <= 12 && c.day >= 1 && c.hour < 24 && c.minute < 60 && c.second <= 60 &&
		(c.day <= 28 || c.day <= time.Date(c.year, time.Month(c.month+1), 0, 0, 0, 0, 0, time.UTC).Day())
}

func (c *clock) in(zone *time.Location) time.Time {
	return time.Date(c.year, time.Month(c.month), c.day, c.hour, c.minute, c.second, 0, zone)
}

// unix returns the seconds since 1970, in zone unless the clock has its own. Of two moments that the clock may
// mean, it is the first. It is false for an abbreviation that zone does not use.
func (c *clock) unix(zone *time.Location) (seconds int64, ok bool) {
	offset, ok := c.offset, true
	switch {
	case c.abbreviation != "":
		offset, ok = offsetOf(c.abbreviation, c.in(zone))
	case !c.zoned && zone != time.UTC:
		t := firstOccurrence(c.in(zone))
		_, offset = t.Zone()
		// A time that the clocks skipped is read as if they had not yet been set forward.
		return max(t.Unix(), c.in(time.UTC).Unix()-int64(offset)), true
	}
	return c.in(time.UTC).Unix() - int64(offset), ok
}

func isDateMark(c byte) bool { return c == '-' || c == '/' || c == '.' }

// readDate reads a date with the year first, or a dotted one with the day first, and then perhaps a time and a zone.
func (c *clock) readDate(text []byte) bool {
	s := cursor{text: text}
	first := s.number(1, 4)
	switch mark := s.peek(); {
	case s.at <= 2:
		s.need('.')
		c.day, c.month = first, s.number(1, 2)
		s.need('.')
		c.year = s.number(4, 4)
	case s.at < 4:
		return false
	case isDateMark(mark):
		s.need(mark)
		c.year, c.month = first, s.number(1, 2)
		s.need(mark)
		c.day = s.number(1, 2)
	default:
		c.year, c.month, c.day = first, s.number(2, 2), s.number(2, 2)
	}
	if s.failed || s.done() {
		return s.done()
	}
	if !s.take('T') && !s.take('t') && !s.take('_') {
		s.take(',')
		s.need(' ')
		s.spaces()
	}
	return c.readTime(&s)
}

// readTime reads 8:00, 08:00:00.5 or 080000, and what may follow that.
func (c *clock) readTime(s *cursor) bool {
	c.hour = s.number(1, 2)
	basic := !s.take(':')
	if c.minute = s.number(2, 2); basic || s.take(':') {
		if c.second = s.number(2, 2); s.take('.') || s.take(',') {
			c.nanos = s.fraction()
		}
	}
	if s.spaces(); s.peek()|0x20 == 'a' || s.peek()|0x20 == 'p' {
		c.readHalfDay(s)
	}
	if s.at < len(s.text) {
		c.zone(s)
	}
	return s.done()
}

// readHalfDay reads AM or PM, if that is the next word.
func (c *clock) readHalfDay(s *cursor) {
	if capitals(s.text[s.at:]) > 2 {
		return
	}
	half := s.halfDay()
	c.hour, s.failed = c.hour%12+12*half, s.failed || c.hour < 1 || c.hour > 12
	s.spaces()
}

// A cursor reads the parts of a time. It remembers a failure until done is called.
type cursor struct {
	text   []byte
	at     int
	failed bool
}

func (s *cursor) done() bool { return !s.failed && s.at == len(s.text) }

func (s *cursor) peek() byte {
	if s.at < len(s.text) {
		return s.text[s.at]
	}
	return 0
}

func (s *cursor) take(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return false
}

func (s *cursor) need(c byte) {
	if !s.take(c) {
		s.failed = true
	}
}

func (s *cursor) spaces() {
	for s.peek() == ' ' {
		s.at++
	}
}

// word takes w in either case.
func (s *cursor) word(w string) bool {
	rest := s.text[s.at:]
	if len(rest) < len(w) || !bytes.EqualFold(rest[:len(w)], []byte(w)) {
		return false
	}
	s.at += len(w)
	return true
}

// number reads between least and most digits.
func (s *cursor) number(least, most int) int {
	n, count := 0, 0
	for ; count < most && s.peek()-'0' <= 9; count++ {
		n = n*10 + int(s.text[s.at]-'0')
		s.at++
	}
	if count < least {
		s.failed = true
	}
	return n
}

// fraction reads the digits of a second as nanoseconds, and drops those beyond.
func (s *cursor) fraction() int {
	start := s.at
	n := s.number(1, 9)
	for range 9 - (s.at - start) {
		n *= 10
	}
	for s.peek()-'0' <= 9 {
		s.at++
	}
	return n
}

func (s *cursor) follows(text string) bool { return bytes.HasPrefix(s.text[s.at:], []byte(text)) }
