package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/encode"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A row is one record at a time, with its fields matched to a table's columns.
type row struct {
	table      *table
	encoder    *encode.Encoder
	timeColumn string
	// storeID and output are the parts of a record's ID. output is empty unless id_field asks for that.
	storeID, output string

	// columns are those that the record has fields for, in its order.
	columns []*column
	// fields is by the index of the column.
	fields []field
	// wanted are the columns that its other fields need.
	wanted  []newColumn
	time    int64
	id, doc []byte
}

type field struct {
	// raw is the value as JSON, or nil if there is none.
	raw []byte
	// folded is the field's name if that differs from the column's in case.
	folded string
}

// takes reads a record, and reports whether the table as it is has a place for it.
func (r *row) takes(ctx context.Context, rec *stream.Outgoing) bool {
	return r.read(ctx, rec) == nil && len(r.wanted) == 0 && r.table.exists
}

// read returns a format.UnfitError if no added column would help.
func (r *row) read(ctx context.Context, rec *stream.Outgoing) error {
	if r.output != "" {
		r.id = rec.AppendID(r.id[:0], r.storeID, r.output)
	}
	r.doc = slices.Grow(r.doc, 2*len(rec.Payload))
	doc, err := r.encoder.Message(ctx, r.doc, rec.Payload, r.id)
	if err != nil {
		return err
	}
	if err = r.match(bytes.TrimSpace(doc), rec.Time); err == nil && len(r.wanted) == 0 {
		err = r.check()
	}
	if err != nil {
		return format.Unfit(err)
	}
	return nil
}

func (r *row) match(doc []byte, eventTime int64) error {
	if len(r.fields) != len(r.table.columns) {
		r.fields = make([]field, len(r.table.columns))
	}
	clear(r.fields)
	r.columns, r.wanted, r.time = r.columns[:0], r.wanted[:0], eventTime
	if len(doc) == 0 {
		return errors.New("the record is empty, so it makes no row")
	}
	if doc[0] != '{' && !json.Valid(doc) {
		return errors.New("only a record that is JSON makes a row")
	}
	if err := json.Fields(doc, r.place); err != nil {
		return fmt.Errorf("only a record that is JSON makes a row: %w", err)
	}
	if r.timeColumn == "" || eventTime == record.NoTime || eventTime == record.EndOfTime {
		return nil
	}
	return r.place([]byte(r.timeColumn), append(record.AppendTime([]byte{'"'}, eventTime), '"'))
}

// place finds a field's column. Of fields with one name, the last counts.
func (r *row) place(name, raw []byte) error {
	c, next := r.table.column(name, len(r.columns)), field{raw: raw}
	if c == nil {
		next.folded = string(name)
		c = r.table.byName[strings.ToLower(next.folded)]
	}
	if c == nil {
		r.want(next)
		return nil
	}
	switch before := &r.fields[c.index]; {
	case before.raw == nil:
		r.columns, c.used = append(r.columns, c), true
	case before.folded == next.folded:
	case next.folded == "": // Temp and temp cannot share a column, and the exact name wins.
		r.want(*before)
	default:
		r.want(next)
		return nil
	}
	r.fields[c.index] = next
	return nil
}

func (r *row) want(f field) {
	r.wanted = slices.DeleteFunc(r.wanted, func(c newColumn) bool { return c.name == f.folded })
	// A null tells no type, and needs no column yet. One more than the bound is enough to refuse the record.
	if (!r.table.create || !isNull(f.raw)) && len(r.wanted) <= r.table.maxColumns {
		r.wanted = append(r.wanted, newColumn{f.folded, typeFor(f.raw, r.time)})
	}
}

// check finds what the server would let pass, or would not blame on the row.
func (r *row) check() error {
	for _, key := range r.table.keys {
		if raw := r.fields[key.index].raw; raw == nil && !key.hasDefault || raw != nil && isNull(raw) {
			return errNoKey(key.name)
		}
	}
	for _, c := range r.columns {
		switch raw := r.fields[c.index].raw; {
		case c.generated:
			return fmt.Errorf("the column %q is generated, so it takes no value; list the output's fields", c.name)
		case len(raw) > exactDigits && c.kind == doubleKind && r.table.create && losesDigits(raw):
			return fmt.Errorf("the column %q is double precision, and would round %.100s; alter its type to numeric",
				c.name, raw)
		}
	}
	return nil
}
