package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A batch holds records as rows of one table.
type batch struct {
	timeColumn string

	rows []row
	// The rows are slices of cells, and those of text.
	cells []cell
	text  []byte

	// fields has the record that is being added, by the index of the column, and used the indexes that are set.
	fields []field
	used   []int
}

type row struct {
	seq uint64
	// cells are in the table's order, and only for the fields that the record has.
	cells []cell
}

type cell struct {
	*column
	// text is nil for null.
	text []byte
}

type field struct {
	raw []byte
	// folded is the field's name if that differs from the column's in case.
	folded string
}

func (b *batch) reset() { b.rows, b.cells, b.text = b.rows[:0], b.cells[:0], b.text[:0] }

// add makes a row of a record, unless it returns the columns that the table lacks, or why no table would do.
func (b *batch) add(t *table, seq uint64, doc []byte, eventTime int64) (wanted []newColumn, _ error) {
	wanted, err := b.match(t, doc, eventTime)
	if err != nil || len(wanted) > 0 {
		return wanted, err
	}
	for _, key := range t.keys {
		if raw := b.fields[key.index].raw; raw == nil && !key.hasDefault || raw != nil && isNull(raw) {
			return nil, errNoKey(key.name)
		}
	}
	if b.text == nil {
		b.text = []byte{} // An empty text is not null.
	}
	first := len(b.cells)
	slices.Sort(b.used)
	for _, i := range b.used {
		c, raw := cell{column: t.columns[i]}, b.fields[i].raw
		switch start := len(b.text); {
		case c.generated:
			return nil, fmt.Errorf("the column %q is generated, so it takes no value; list the output's fields", c.name)
		case t.create && c.kind == doubleKind && losesDigits(raw):
			return nil, fmt.Errorf("the column %q is double precision, and would round %.100s; "+
				"alter its type to numeric", c.name, raw)
		case !isNull(raw):
			b.text = c.kind.appendValue(b.text, raw)
			c.text = b.text[start:]
		}
		b.cells = append(b.cells, c)
	}
	b.rows = append(b.rows, row{seq, b.cells[first:]})
	return nil, nil
}

// match fills b.fields, and returns the columns that the other fields need. Of fields with one name, the last counts.
func (b *batch) match(t *table, doc []byte, eventTime int64) (wanted []newColumn, err error) {
	for _, i := range b.used {
		b.fields[i] = field{}
	}
	if b.used = b.used[:0]; len(b.fields) != len(t.columns) {
		b.fields = make([]field, len(t.columns))
	}
	want := func(name string, raw []byte) {
		wanted = slices.DeleteFunc(wanted, func(c newColumn) bool { return c.name == name })
		// A null tells no type, and needs no column yet. One more than the bound is enough to refuse the record.
		if !(t.create && isNull(raw)) && len(wanted) <= t.maxColumns {
			wanted = append(wanted, newColumn{name, typeFor(raw, eventTime)})
		}
	}
	visit := func(name, raw []byte) error {
		c, next := t.byName[string(name)], field{raw: raw}
		if c == nil {
			next.folded = string(name)
			c = t.byName[strings.ToLower(next.folded)]
		}
		if c == nil {
			want(next.folded, raw)
			return nil
		}
		switch before := b.fields[c.index]; {
		case before.raw == nil:
			b.used = append(b.used, c.index)
		case before.folded == next.folded:
		case next.folded == "": // Temp and temp cannot share a column, and the exact name wins.
			want(before.folded, before.raw)
		default:
			want(next.folded, raw)
			return nil
		}
		b.fields[c.index] = next
		return nil
	}
	if doc = bytes.TrimSpace(doc); len(doc) == 0 {
		return nil, errors.New("the record is empty, so it makes no row")
	}
	if doc[0] != '{' && !json.Valid(doc) {
		return nil, errors.New("only a record that is JSON makes a row")
	}
	if err := json.Fields(doc, visit); err != nil {
		return nil, fmt.Errorf("only a record that is JSON makes a row: %w", err)
	}
	if b.timeColumn != "" && eventTime != record.NoTime && eventTime != record.EndOfTime {
		err = visit([]byte(b.timeColumn), append(record.AppendTime([]byte{'"'}, eventTime), '"'))
	}
	return wanted, err
}
