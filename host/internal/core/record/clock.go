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
}

func (c *clock) valid() bool {
	// A leap second is the first second of the next minute.
	return c.month >= 1 && c.month <= 12 && c.day >= 1 && c.hour < 24 && c.minute < 60 && c.second <= 60 &&
		(c.day <= 28 || c.day <= time.Date(c.year, time.Month(c.month+1), 0, 0, 0, 0, 0, time.UTC).Day())
}

// unix returns the seconds since 1970, in zone unless the clock has its own.
func (c *clock) unix(zone *time.Location) int64 {
	if c.zoned {
		zone = time.UTC
	}
	return time.Date(c.year, time.Month(c.month), c.day, c.hour, c.minute, c.second, 0, zone).Unix() - int64(c.offset)
}

func isDateMark(c byte) bool { return c == '-' || c == '/' || c == '.' }

// readISO reads a date with the year first, and then perhaps a time and a zone.
func (c *clock) readISO(text []byte) bool {
	s := cursor{text: text}
	c.year = s.number(4, 4)
	mark := s.peek()
	if !isDateMark(mark) {
		// The basic form of ISO 8601: 20240131T080000Z.
		c.month, c.day = s.number(2, 2), s.number(2, 2)
		s.need('T')
		c.hour, c.minute, c.second = s.number(2, 2), s.number(2, 2), s.number(2, 2)
		return c.readTail(&s)
	}
	s.need(mark)
	c.month = s.number(1, 2)
	s.need(mark)
	c.day = s.number(1, 2)
	if s.done() {
		return true
	}
	if !s.take('T') && !s.take('t') {
		s.need(' ')
		s.spaces()
	}
	c.hour = s.number(1, 2)
	s.need(':')
	c.minute = s.number(2, 2)
	if !s.take(':') {
		return c.readZone(&s)
	}
	c.second = s.number(2, 2)
	return c.readTail(&s)
}

// readTail reads what may follow the seconds.
func (c *clock) readTail(s *cursor) bool {
	if s.take('.') || s.take(',') {
		c.nanos = s.fraction()
	}
	return c.readZone(s)
}

func (c *clock) readZone(s *cursor) bool {
	if s.spaces(); s.at < len(s.text) {
		c.offset, c.zoned = s.zone(), true
	}
	return s.done()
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

// zone reads Z, UTC, GMT, +01, +0100 or +01:00, and returns the offset in seconds.
func (s *cursor) zone() int {
	if s.take('Z') || s.take('z') {
		return 0
	}
	named := s.word("UTC") || s.word("GMT")
	sign := 1
	switch {
	case s.take('-'):
		sign = -1
	case named && s.peek() != '+':
		return 0
	default:
		s.need('+')
	}
	hours, minutes := s.number(2, 2), 0
	if s.take(':') || s.peek()-'0' <= 9 {
		minutes = s.number(2, 2)
	}
	if hours > 23 || minutes > 59 {
		s.failed = true
	}
	return sign * (hours*3600 + minutes*60)
}
