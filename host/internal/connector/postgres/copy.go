package postgres

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// An attempt is what became of a transaction.
type attempt struct {
	// sent counts its rows, which are the first of the records that it was given.
	sent int
	err  error
	// row and column are where the server seems to place the error. They are -1 and "" if it does not.
	row    int
	column string
}

// copyColumns returns the columns for a COPY that starts with the present row, or nil if COPY will not do.
// It fills a listed column with null where a record has no field, so one with a default is listed only if needed.
func (r *row) copyColumns() (columns []*column) {
	if !r.table.copyable || len(r.table.keys) > 0 {
		return nil
	}
	for i, c := range r.table.columns {
		if r.values[i] != nil || c.used && !c.hasDefault && !c.generated {
			columns = append(columns, c)
		}
	}
	return columns
}

// copy commits the first records, for as long as they fit the columns. last returns the statement that follows them.
func (r *row) copy(
	ctx context.Context, columns []*column, records []stream.Outgoing, last func(sent int) string,
) attempt {
	conn, text := r.table.db.conn, &copyText{ctx: ctx, row: r, columns: columns, records: records}
	sql := fmt.Sprintf("%sBEGIN; COPY %s (%s) FROM STDIN", tag, r.table, identifiers(names(columns)))
	_, err := conn.CopyFrom(ctx, text, sql)
	a := attempt{sent: text.end(), row: -1, err: err}
	if err == nil {
		a.err = conn.Exec(ctx, last(a.sent)+"; COMMIT").Close()
	}
	if a.err != nil && !conn.IsClosed() && conn.TxStatus() != 'I' {
		_ = conn.Exec(ctx, "ROLLBACK").Close() // If this fails, so does the next statement.
	}
	// Such as: COPY means, line 3, column temp: "hot"
	if _, where, ok := strings.Cut(serverError(err).Where, "COPY "+r.table.name+", "); ok {
		where = strings.TrimLeftFunc(where, func(r rune) bool { return !unicode.IsDigit(r) })
		rest := strings.TrimLeftFunc(where, unicode.IsDigit)
		line, _ := strconv.Atoi(strings.TrimSuffix(where, rest))
		a.row = line - 1
		for _, c := range columns {
			if strings.HasPrefix(rest, ", column "+c.name+": ") {
				a.column = c.name
			}
		}
	}
	return a
}

// A copyText reads as rows in COPY's text format. It converts records as it is read, while the server stores earlier
// ones, and ends at the first that does not fit its columns.
type copyText struct {
	ctx     context.Context
	row     *row
	columns []*column

	// mu guards against pgconn's goroutine, which may outlive a COPY whose connection is lost.
	mu      sync.Mutex
	records []stream.Outgoing
	sent    int
	ready   bytes.Buffer
}

func (c *copyText) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.sent < len(c.records) && c.ready.Len() < len(p) {
		if !c.add(&c.records[c.sent]) {
			c.records = nil
		}
	}
	if c.ready.Len() == 0 {
		return 0, io.EOF
	}
	return c.ready.Read(p)
}

// end lets go of the records, and returns how many were taken.
func (c *copyText) end() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.records = nil
	return c.sent
}

// add reports whether a record fits.
func (c *copyText) add(rec *stream.Outgoing) bool {
	if !c.row.takes(c.ctx, rec) {
		return false
	}
	line, unlisted := c.ready.AvailableBuffer(), len(c.row.columns)
	for _, column := range c.columns {
		raw := c.row.values[column.index]
		if raw != nil {
			unlisted--
		} else if column.hasDefault {
			return false
		}
		if len(raw) == 1 && !column.kind.isTimestamp() { // A digit, as on-off signals are.
			line = append(line, raw[0], '\t')
		} else {
			line = append(appendCopyValue(line, column.kind, raw), '\t')
		}
	}
	if unlisted > 0 {
		return false
	}
	line[len(line)-1] = '\n'
	c.ready.Write(line)
	c.sent++
	return true
}

var copyEscapes = [256]byte{'\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

func appendCopyValue(dst []byte, k kind, raw []byte) []byte {
	if raw == nil || isNull(raw) {
		return append(dst, `\N`...)
	}
	start := len(dst)
	dst = k.appendValue(dst, raw)
	if isNumber(raw) || !slices.ContainsFunc(dst[start:], func(b byte) bool { return copyEscapes[b] != 0 }) {
		return dst
	}
	text := bytes.Clone(dst[start:])
	dst = dst[:start]
	for _, b := range text {
		if escape := copyEscapes[b]; escape != 0 {
			dst, b = append(dst, '\\'), escape
		}
		dst = append(dst, b)
	}
	return dst
}
