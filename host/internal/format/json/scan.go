// Package json reads chosen fields from JSON in one validating pass, and writes JSON.
// It accepts the documents that encoding/json accepts, and gives the same values.
package json

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
)

// depthLimit bounds nesting whatever the user asks for, since scanning recurses.
const depthLimit = 10000

// A SyntaxError says where a document stops being JSON.
type SyntaxError struct {
	// Offset is the number of bytes before the fault.
	Offset int
	// Expected and Found describe what should be there, and what is.
	Expected, Found string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON at byte %d: expected %s, found %s", e.Offset+1, e.Expected, e.Found)
}

// failed is the position that a scanner's methods return after a fault.
const failed = -1

// A scanner validates JSON. Each method takes the position where something
// starts, and returns the position after it, or failed.
type scanner struct {
	maxDepth int
	// The last fault. No error is built until err is called, since some callers only probe.
	at       int
	expected string
}

func (s *scanner) fail(at int, expected string) int {
	s.at, s.expected = at, expected
	return failed
}

func (s *scanner) tooDeep(at int) int { return s.fail(at, "") }

func (s *scanner) err(doc []byte) error {
	if s.expected == "" {
		return fmt.Errorf("JSON at byte %d is nested more than %d deep; raise max_depth if that is right",
			s.at+1, s.maxDepth)
	}
	found := "the end"
	if s.at < len(doc) {
		found = fmt.Sprintf("%q", doc[s.at:s.at+1])
		// Python, for one, writes these unless told not to.
		for _, word := range []string{"NaN", "Infinity"} {
			if bytes.HasPrefix(doc[s.at:], []byte(word)) {
				found = word + ", which JSON does not have; have the sender write null"
			}
		}
	}
	return &SyntaxError{Offset: s.at, Expected: s.expected, Found: found}
}

// finish checks that the document's value was valid, and that nothing follows its end.
func (s *scanner) finish(doc []byte, end int) error {
	if end != failed {
		if end = skipSpace(doc, end); end == len(doc) {
			return nil
		}
		s.fail(end, "the end")
	}
	return s.err(doc)
}

// peek returns doc[i], or 0 past the end.
func peek(doc []byte, i int) byte {
	if uint(i) < uint(len(doc)) {
		return doc[i]
	}
	return 0
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }
func isDigit(c byte) bool { return c-'0' <= 9 }

func skipSpace(doc []byte, i int) int {
	for uint(i) < uint(len(doc)) && isSpace(doc[i]) {
		i++
	}
	return i
}

// value scans any value that lies inside depth objects and arrays.
func (s *scanner) value(doc []byte, i, depth int) int {
	switch c := peek(doc, i); {
	case c == '"':
		end, _ := s.text(doc, i)
		return end
	case isDigit(c) || c == '-':
		return s.number(doc, i)
	case c == '{':
		return s.object(doc, i, depth+1)
	case c == '[':
		return s.array(doc, i, depth+1)
	case c == 't':
		return s.word(doc, i, "true")
	case c == 'f':
		return s.word(doc, i, "false")
	case c == 'n':
		return s.word(doc, i, "null")
	}
	return s.fail(i, "a value")
}

func (s *scanner) word(doc []byte, i int, word string) int {
	for j := 1; j < len(word); j++ {
		if peek(doc, i+j) != word[j] {
			return s.fail(i+j, word)
		}
	}
	return i + len(word)
}

func (s *scanner) object(doc []byte, i, depth int) int {
	if depth > s.maxDepth {
		return s.tooDeep(i)
	}
	for first := true; ; first = false {
		var name []byte
		if name, i = s.nextMember(doc, i, first); name == nil {
			return i
		}
		if i = s.value(doc, i, depth); i == failed {
			return failed
		}
	}
}

// nextMember scans from an object's opening brace, or from the end of a member,
// to the next member's value. It returns the name in its quotes, or nil and the
// object's end.
func (s *scanner) nextMember(doc []byte, i int, first bool) (name []byte, next int) {
	i = skipSpace(doc, i)
	switch c := peek(doc, i); {
	case c == '}':
		return nil, i + 1
	case c != ',' && !first:
		return nil, s.fail(i, "a comma or }")
	}
	i = skipSpace(doc, i+1)
	if c := peek(doc, i); c != '"' {
		if c == '}' && first {
			return nil, i + 1
		}
		return nil, s.fail(i, "a name in double quotes")
	}
	end, _ := s.text(doc, i)
	if end == failed {
		return nil, failed
	}
	colon := skipSpace(doc, end)
	if peek(doc, colon) != ':' {
		return nil, s.fail(colon, "a colon")
	}
	return doc[i:end], skipSpace(doc, colon+1)
}

func (s *scanner) array(doc []byte, i, depth int) int {
	if depth > s.maxDepth {
		return s.tooDeep(i)
	}
	for first := true; ; first = false {
		var more bool
		if i, more = s.nextElement(doc, i, first); !more {
			return i
		}
		if i = s.value(doc, i, depth); i == failed {
			return failed
		}
	}
}

// nextElement is like nextMember, for an array.
func (s *scanner) nextElement(doc []byte, i int, first bool) (next int, more bool) {
	i = skipSpace(doc, i)
	switch c := peek(doc, i); {
	case c == ']':
		return i + 1, false
	case c != ',' && !first:
		return s.fail(i, "a comma or ]"), false
	}
	i = skipSpace(doc, i+1)
	if first && peek(doc, i) == ']' {
		return i + 1, false
	}
	return i, true
}

func (s *scanner) number(doc []byte, i int) int {
	if doc[i] == '-' {
		i++
	}
	if peek(doc, i) == '0' {
		i++
	} else if i = s.digits(doc, i); i == failed {
		return failed
	}
	if peek(doc, i) == '.' {
		i = s.digits(doc, i+1)
	}
	if peek(doc, i)|0x20 == 'e' {
		if c := peek(doc, i+1); c == '+' || c == '-' {
			i++
		}
		i = s.digits(doc, i+1)
	}
	return i
}

func (s *scanner) digits(doc []byte, i int) int {
	start := i
	for uint(i) < uint(len(doc)) && isDigit(doc[i]) {
		i++
	}
	if i == start {
		return s.fail(i, "a digit")
	}
	return i
}

// Multiples of these put one byte in all eight places of a word.
const (
	ones  = 0x0101010101010101
	highs = 0x80 * ones
)

func load(doc []byte, i int) uint64 { return binary.LittleEndian.Uint64(doc[i : i+8]) }

// special sets the high bit of w's first quote, backslash or control character.
// Bits above that one mean nothing.
func special(w uint64) uint64 {
	// Flipping bit 1 turns the quote into 0x20 and keeps control characters below that.
	return (((w ^ 0x02*ones) - 0x21*ones) | ((w ^ '\\'*ones) - ones)) &^ w & highs
}

// text scans a string. It is plain if it is ASCII without escapes.
func (s *scanner) text(doc []byte, i int) (end int, plain bool) {
	var seen uint64
	for i++; ; {
		for i+8 <= len(doc) {
			w := load(doc, i)
			if found := special(w); found != 0 {
				seen |= w & (found ^ (found - 1))
				i += bits.TrailingZeros64(found) / 8
				break
			}
			seen |= w
			i += 8
		}
		switch c := peek(doc, i); {
		case c == '"':
			return i + 1, seen&highs == 0
		case c == '\\':
			if i = s.escape(doc, i); i == failed {
				return failed, false
			}
			seen = highs
		case c < ' ':
			return s.fail(i, "text or a closing quote"), false
		default:
			seen |= uint64(c)
			i++
		}
	}
}

func (s *scanner) escape(doc []byte, i int) int {
	c := peek(doc, i+1)
	if c != 'u' {
		if unescaped[c] == 0 {
			return s.fail(i+1, `one of "\/bfnrtu after a backslash`)
		}
		return i + 2
	}
	for j := i + 2; j < i+6; j++ {
		if c := peek(doc, j); !isDigit(c) && (c|0x20)-'a' > 5 {
			return s.fail(j, "a hexadecimal digit")
		}
	}
	return i + 6
}
