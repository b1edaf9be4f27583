// Package csv reads and writes CSV as plants export it. It detects the delimiter,
// the header and the decimal mark; the Dialect that results cuts rows and reads their cells.
package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// maxColumns bounds the cells of a row.
const maxColumns = 1 << 16

// A shape is all that it takes to read a row.
type shape struct {
	names     []string
	delimiter byte
	decimal   decimal
	// trailing is true if rows end with a delimiter.
	trailing bool
}

// A Dialect reads the rows under one header.
type Dialect struct {
	shape
	// members holds each name as it starts a JSON member.
	members [][]byte
}

func newLayout(s shape) *Dialect {
	l := &Dialect{shape: s, members: make([][]byte, len(s.names))}
	for i, name := range s.names {
		l.members[i] = append(json.AppendString(nil, []byte(name)), ':')
	}
	return l
}

// AppendJSON appends the row as an object.
func (l *Dialect) AppendJSON(dst, row []byte) ([]byte, error) {
	out := append(dst, '{')
	err := l.walk(row, func(i int, c cell) error {
		v, err := c.value(l.decimal, nil)
		if i > 0 {
			out = append(out, ',')
		}
		out = json.AppendValue(append(out, l.members[i]...), v)
		return err
	})
	if err != nil {
		return dst, err
	}
	return append(out, '}'), nil
}

// Message returns the row below its header and a line that states its shape.
func (l *Dialect) Message(row []byte) []byte {
	return append(l.appendStatement(nil), row...)
}

// isBlank reports whether a row holds nothing but delimiters and padding.
func isBlank(row []byte, delimiter byte) bool {
	const endOfFile = 0x1a // DOS programs end a file with it
	for _, c := range row {
		if c != delimiter && !isPadding(c, delimiter) && c != endOfFile {
			return false
		}
	}
	return true
}

// walk visits the cell of each column, and checks that any other cell is empty.
func (l *Dialect) walk(row []byte, visit func(column int, c cell) error) error {
	// used leaves out the empty cells at the end.
	n, used := 0, 0
	spare := 0
	if l.delimiter == ' ' {
		row = bytes.TrimRight(row, " \t")
		spare = countCells(row, ' ') - len(l.names)
	}
	for at := 0; at <= len(row); at, n = at+1, n+1 {
		c, end, err := nextCell(row, at, l.delimiter)
		if spare > 0 && err == nil {
			if joined, ok := joinTime(row, c, end); ok {
				c, end, spare = joined, end+len(joined.text)-len(c.text), spare-1
			}
		}
		if at = end; len(c.text) > 0 || c.quoted {
			used = n + 1
		}
		if err == nil && n < len(l.names) {
			err = visit(n, c)
		}
		if err != nil && n < len(l.names) {
			return l.blame(n, err)
		} else if err != nil {
			return err
		}
	}
	if l.trailing && used < n {
		n--
	}
	return l.checkWidth(max(used, min(n, len(l.names))))
}

func (l *Dialect) blame(column int, err error) error {
	return fmt.Errorf("column %q: %w", l.names[column], err)
}

func (l *Dialect) checkWidth(cells int) error {
	if cells == len(l.names) {
		return nil
	}
	advice := "check delimiter and header_row, or name the cells with columns"
	if l.delimiter == ' ' {
		advice = "where spaces separate cells, an empty one needs NA, and a name or text with a space needs quotes; " +
			"or set header_row, and name the cells with columns"
	} else if cells > len(l.names) && l.delimiter == ',' {
		advice = "a cell with a comma, even a decimal one, needs quotes or another delimiter; " +
			"or set header_row, or name the cells with columns"
	}
	return fmt.Errorf("the row has %s between %q, but the header has %s; %s",
		count(cells, "cell"), l.delimiter, count(len(l.names), "name"), advice)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Find returns the index of the name that a field means, or -1.
func Find(names []string, field string) int {
	if i := slices.Index(names, field); i >= 0 {
		return i
	}
	field = fold(field)
	return slices.IndexFunc(names, func(name string) bool { return fold(name) == field })
}

func fold(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(name), "_"))
}

// nameColumns turns a header's cells into distinct names.
func nameColumns(header []cell) []string {
	names := make([]string, len(header))
	taken := make(map[string]int, len(header))
	for i, c := range header {
		names[i] = string(bytes.TrimSpace(c.unescape(nil)))
		taken[names[i]] = 0
	}
	for i, name := range names {
		if name == "" {
			name = "column" + strconv.Itoa(i+1)
			if _, ok := taken[name]; ok {
				name += "_"
			}
		}
		taken[name]++
		for names[i] = name; taken[name] > 1; taken[name]++ {
			names[i] = name + "_" + strconv.Itoa(taken[name])
			if _, ok := taken[names[i]]; !ok {
				taken[names[i]] = 1
				break
			}
		}
	}
	return names
}

var _ record.Layout = (*Dialect)(nil)
