package csv

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
)

type extractor struct {
	*Dialect
	// wanted is in the order of the columns.
	wanted []want
	spare  record.Slab
}

type want struct{ column, field int }

// NewExtractor returns an Extractor of the named columns. A name that no column
// has exactly is matched without regard to case, with spaces for underscores.
func (l *Dialect) NewExtractor(fields []string) record.Extractor {
	e := &extractor{Dialect: l}
	for field, name := range fields {
		if column := Find(l.names, name); column >= 0 {
			e.wanted = append(e.wanted, want{column, field})
		}
	}
	slices.SortFunc(e.wanted, func(a, b want) int { return a.column - b.column })
	return e
}

func (e *extractor) Extract(payload []byte, row []record.Value) error {
	if len(e.wanted) < len(row) {
		clear(row)
	}
	if e.trailing || e.delimiter == ' ' || bytes.IndexByte(payload, '"') >= 0 {
		return e.extractAny(payload, row)
	}
	// Without quotes, counting the delimiters checks the row, and only wanted cells need a look.
	delimiter := e.delimiter
	if bytes.Count(payload, []byte{delimiter})+1 != len(e.names) {
		return e.extractAny(payload, row)
	}
	at, column := 0, 0
	for i, w := range e.wanted {
		if w.column < column { // it is asked for twice
			row[w.field] = row[e.wanted[i-1].field]
			continue
		}
		if w.column > column {
			at = skipCells(payload, at, w.column-column, delimiter)
		}
		column = w.column + 1
		if n, size := wholeCell(payload[at:], delimiter); size > 0 {
			row[w.field], at = record.IntValue(n), at+size+1
			continue
		}
		c, end, _ := nextCell(payload, at, delimiter)
		var err error
		if row[w.field], err = c.value(e.decimal, &e.spare); err != nil {
			return e.blame(w.column, err)
		}
		at = end + 1
	}
	return nil
}

func (e *extractor) extractAny(payload []byte, row []record.Value) error {
	wanted := e.wanted
	return e.walk(payload, func(column int, c cell) (err error) {
		for ; len(wanted) > 0 && wanted[0].column == column; wanted = wanted[1:] {
			row[wanted[0].field], err = c.value(e.decimal, &e.spare)
		}
		return err
	})
}

// skipCells returns the index after the nth delimiter from at, which must exist.
func skipCells(row []byte, at, n int, delimiter byte) int {
	// found has the top bit of each of eight bytes that is a delimiter.
	const ones, lows = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	for n > 0 && at+8 <= len(row) {
		w := binary.LittleEndian.Uint64(row[at:]) ^ ones*uint64(delimiter)
		found := ^(w&lows + lows | w | lows)
		count := bits.OnesCount64(found)
		if count >= n {
			for range n - 1 {
				found &= found - 1
			}
			return at + bits.TrailingZeros64(found)/8 + 1
		}
		at, n = at+8, n-count
	}
	for ; n > 0; at++ {
		if row[at] == delimiter {
			n--
		}
	}
	return at
}

// wholeCell reads the cell that starts rest if it is a plain whole number, as most are. Otherwise its size is 0.
func wholeCell(rest []byte, delimiter byte) (n int64, size int) {
	const maxDigits = 18
	for ; size < len(rest) && rest[size] != delimiter; size++ {
		if !isDigit(rest[size]) || size == maxDigits || size == 1 && n == 0 {
			return 0, 0
		}
		n = n*10 + int64(rest[size]-'0')
	}
	return n, size
}
