package framing

import "bytes"

// A scanner finds the end of one JSON value, in data that arrives bit by bit. It
// checks only enough grammar to notice that a line was cut short; such a value
// is taken to end before the next line that could start a record.
type scanner struct {
	// first is the value's first byte, and indent the white space before it.
	first  byte
	indent int

	at    int
	depth int
	// arrays has a bit for each of the innermost 64 levels, set unless it is an object.
	arrays uint64
	// last is the latest byte outside strings that is not white space.
	last               byte
	inString, escaped  bool
	newLine, multiline bool

	broken bool
	// resume is the end of the line before the first that could start a record, if found.
	resume int
	found  bool
	// lineEnd is the place of the latest line break, and column the white space since.
	lineEnd, column int
}

type result int

const (
	unfinished result = iota
	closed
	broken
	// cutShort is a value that only the end of the stream ends.
	cutShort
)

// run goes on through data, which starts with the value. It returns where that
// ends or, if it is unfinished, how much of data surely belongs to it.
func (s *scanner) run(data []byte, eof bool) (end int, r result) {
	for ; s.at < len(data); s.at++ {
		c := data[s.at]
		switch {
		case c == '\n':
			if s.depth == 0 && !s.broken {
				return s.at, closed
			}
			s.broken = s.broken || s.inString
			s.inString, s.newLine, s.multiline, s.lineEnd, s.column = false, true, true, s.at, 0
		case s.inString:
			s.inString = s.escaped || c != '"'
			s.escaped = !s.escaped && c == '\\'
		case c == ' ' || c == '\t' || c == '\r':
			s.column++
		default:
			if s.newLine {
				s.startLine(c)
			}
			if s.broken && s.found {
				return s.resume, broken
			}
			if !s.broken && s.ends(c) {
				return s.at, closed
			}
		}
	}
	switch {
	case !eof:
		return s.at, unfinished
	case s.found:
		return s.resume, broken
	}
	return len(bytes.TrimRight(data, " \t\r\n")), cutShort
}

// startLine looks at the first byte of a line that is not white space.
func (s *scanner) startLine(c byte) {
	s.newLine = false
	continues := c == '}' || c == ',' || c == ':' || c == ']'
	if !s.found && s.column <= s.indent && c != '"' && (!continues || c == ']' && s.first == '{') {
		s.resume, s.found = s.lineEnd, true
	}
	inArray := s.arrays&1 == 1
	switch {
	case continues || s.last == ':':
	case s.last == ',' || s.last == '{' || s.last == '[':
		s.broken = s.broken || !inArray && c != '"'
	default:
		s.broken = true
	}
}

// ends takes in a byte outside strings, and reports whether the value ends at s.at.
func (s *scanner) ends(c byte) bool {
	s.last = c
	switch c {
	case '"':
		s.inString = true
	case '{':
		s.depth, s.arrays = s.depth+1, s.arrays<<1
	case '[':
		s.depth, s.arrays = s.depth+1, s.arrays<<1|1
	case ',':
		return s.depth == 0
	case '}', ']':
		if s.depth == 0 {
			return c == ']'
		}
		if c == ']' && s.arrays&1 == 0 && s.multiline {
			s.broken = true
			return false
		}
		if s.depth, s.arrays = s.depth-1, s.arrays>>1|1<<63; s.depth == 0 {
			s.at++
			return true
		}
	}
	return false
}

// dropped says that the n bytes scanned so far are no longer in data.
func (s *scanner) dropped(n int) {
	s.at, s.lineEnd, s.found = s.at-n, 0, false
}
