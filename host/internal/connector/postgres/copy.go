package postgres

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// copyColumns returns the columns of a COPY that has the same effect as inserting each row, or nil if there is none.
func (t *table) copyColumns(rows []row) (columns []*column) {
	if !t.copyable || len(t.keys) > 0 {
		return nil
	}
	count := make([]int, len(t.columns))
	for _, r := range rows {
		for _, c := range r.cells {
			count[c.index]++
		}
	}
	for i, c := range t.columns {
		switch {
		case count[i] == 0:
		case count[i] < len(rows) && c.hasDefault: // COPY would give it null where it should get its default.
			return nil
		default:
			columns = append(columns, c)
		}
	}
	return columns
}

// copy sends the rows and then a statement, as one query and so as one transaction.
func (t *table) copy(ctx context.Context, columns []*column, rows []row, then string) error {
	sql := fmt.Sprintf("%sCOPY %s (%s) FROM STDIN; %s", tag, t, identifiers(names(columns)), then)
	_, err := t.db.conn.CopyFrom(ctx, &copyText{columns: columns, rows: rows}, sql)
	if err == nil {
		return nil
	}
	// Such as: COPY means, line 3, column temp: "hot"
	failure := &rowError{error: err, row: -1}
	if _, where, ok := strings.Cut(serverError(err).Where, "COPY "+t.name+", "); ok {
		where = strings.TrimLeftFunc(where, func(r rune) bool { return !unicode.IsDigit(r) })
		rest := strings.TrimLeftFunc(where, unicode.IsDigit)
		line, _ := strconv.Atoi(strings.TrimSuffix(where, rest))
		failure.row = line - 1
		if i := slices.IndexFunc(columns, func(c *column) bool {
			return strings.HasPrefix(rest, ", column "+c.name+": ")
		}); i >= 0 {
			failure.column = columns[i].name
		}
	}
	return failure
}

// A rowError is a transaction's failure, with where the server seems to place it.
type rowError struct {
	error
	// row is negative, and column empty, if they are not known.
	row    int
	column string
}

func (e *rowError) Unwrap() error { return e.error }

// A copyText reads as rows in COPY's text format. It writes them as they are read, while the server stores earlier
// ones.
type copyText struct {
	columns []*column
	rows    []row
	ready   bytes.Buffer
}

func (c *copyText) Read(p []byte) (int, error) {
	for ; len(c.rows) > 0 && c.ready.Len() < len(p); c.rows = c.rows[1:] {
		c.ready.Write(c.appendRow(c.ready.AvailableBuffer(), c.rows[0].cells))
	}
	if c.ready.Len() == 0 {
		return 0, io.EOF
	}
	return c.ready.Read(p)
}

var copyEscapes = [256]byte{'\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

func (c *copyText) appendRow(dst []byte, cells []cell) []byte {
	for _, column := range c.columns {
		var text []byte
		if len(cells) > 0 && cells[0].column == column {
			text, cells = cells[0].text, cells[1:]
		}
		if text == nil {
			dst = append(dst, `\N`...)
		}
		for _, b := range text {
			if escape := copyEscapes[b]; escape != 0 {
				dst, b = append(dst, '\\'), escape
			}
			dst = append(dst, b)
		}
		dst = append(dst, '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}
