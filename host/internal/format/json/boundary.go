package json

import "bytes"

// A boundary finds the end of one JSON value, in data that arrives bit by bit. It
// checks only enough grammar to notice that a line was cut short; such a value
// is taken to end before the next line that could start a record.
type boundary struct {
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
func (b *boundary) run(data []byte, eof bool) (end int, r result) {
	for ; b.at < len(data); b.at++ {
		c := data[b.at]
		switch {
		case c == '\n':
			if b.depth == 0 && !b.broken {
				return b.at, closed
			}
			b.broken = b.broken || b.inString
			b.inString, b.newLine, b.multiline, b.lineEnd, b.column = false, true, true, b.at, 0
		case b.inString:
			b.inString = b.escaped || c != '"'
			b.escaped = !b.escaped && c == '\\'
		case c == ' ' || c == '\t' || c == '\r':
			b.column++
		default:
			if b.newLine {
				b.startLine(c)
			}
			if b.broken && b.found {
				return b.resume, broken
			}
			if !b.broken && b.ends(c) {
				return b.at, closed
			}
		}
	}
	switch {
	case !eof:
		return b.at, unfinished
	case b.found:
		return b.resume, broken
	}
	return len(bytes.TrimRight(data, " \t\r\n")), cutShort
}

// startLine looks at the first byte of a line that is not white space.
func (b *boundary) startLine(c byte) {
	b.newLine = false
	continues := c == '}' || c == ',' || c == ':' || c == ']'
	if !b.found && b.column <= b.indent && c != '"' && (!continues || c == ']' && b.first == '{') {
		b.resume, b.found = b.lineEnd, true
	}
	inArray := b.arrays&1 == 1
	switch {
	case continues || b.last == ':':
	case b.last == ',' || b.last == '{' || b.last == '[':
		b.broken = b.broken || !inArray && c != '"'
	default:
		b.broken = true
	}
}

// ends takes in a byte outside strings, and reports whether the value ends at b.at.
func (b *boundary) ends(c byte) bool {
	b.last = c
	switch c {
	case '"':
		b.inString = true
	case '{':
		b.depth, b.arrays = b.depth+1, b.arrays<<1
	case '[':
		b.depth, b.arrays = b.depth+1, b.arrays<<1|1
	case ',':
		return b.depth == 0
	case '}', ']':
		if b.depth == 0 {
			return c == ']'
		}
		if c == ']' && b.arrays&1 == 0 && b.multiline {
			b.broken = true
			return false
		}
		if b.depth, b.arrays = b.depth-1, b.arrays>>1|1<<63; b.depth == 0 {
			b.at++
			return true
		}
	}
	return false
}

// dropped says that the n bytes scanned so far are no longer in data.
func (b *boundary) dropped(n int) {
	b.at, b.lineEnd, b.found = b.at-n, 0, false
}
