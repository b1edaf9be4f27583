package csv

import (
	"bytes"
	"fmt"
	"regexp"
)

// A statement is a line that gives a shape outright, and the header below it.
// Dead letters store it, so that their one row is not left to detection.
var statement = regexp.MustCompile(`^\x01sep=([^"\r\n]) decimal=(unknown|point|comma|\.|,) trailing=(true|false)\n`)

// statementVersion is its first byte.
const statementVersion = 1

func (s *shape) appendStatement(dst []byte) []byte {
	dst = fmt.Appendf(dst, "%csep=%c decimal=%s trailing=%t\n", statementVersion, s.delimiter, s.decimal, s.trailing)
	for i, name := range s.names {
		if i > 0 {
			dst = append(dst, s.delimiter)
		}
		dst = appendQuoted(dst, []byte(name))
	}
	return append(dst, '\n')
}

// readStatement reads what appendStatement wrote. The user's options overrule
// it, so that a dead letter can be replayed after they have been put right.
func readStatement(data []byte, o options, more bool) (s shape, size int, ok bool) {
	if !bytes.HasPrefix(data, []byte{statementVersion}) {
		return s, 0, false
	}
	m := statement.FindSubmatch(data)
	if m == nil {
		return s, 0, false
	}
	s = shape{delimiter: m[1][0], decimal: decimal(m[2]), trailing: string(m[3]) == "true"}
	header, _, ok := cutRow(data[len(m[0]):], s.delimiter, more)
	if !ok {
		return s, 0, false
	}
	for _, c := range split(header, s.delimiter) {
		s.names = append(s.names, string(c.unescape(nil)))
	}
	if len(o.columns) > 0 {
		s.names = o.columns
	}
	if o.delimiter != 0 {
		s.delimiter = o.delimiter
	}
	if o.decimal != 0 {
		s.decimal = decimal(rune(o.decimal))
	}
	return s, len(m[0]) + len(header), true
}
