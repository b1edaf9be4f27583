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
	timeFields []timeField
	// storeID and output are the parts of a record's ID. output is empty unless id_field asks for that.
	storeID, output string

	// columns are those that the record has fields for, in its order.
	columns []*column
	// values has the fields as JSON by the index of the column, and nil where there is none.
	// folded has the names of those that differ from their column's in case.
	values [][]byte
	folded []string
	// wanted are the columns that its other fields need.
	wanted  []newColumn
	time    int64
	id, doc []byte

	// shape is that of the last record, if each of its fields had a column, and places has their indexes.
	// A record of the same shape goes to the same columns, until the table is loaded again.
	shape  json.Shape
	places []int
	loads  int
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
	r.wanted, r.time = r.wanted[:0], eventTime
	stamped := r.timeColumn != "" && eventTime != record.NoTime && eventTime != record.EndOfTime
	if r.loads != r.table.loads || r.timeColumn != "" && !stamped || len(r.places) == 0 ||
		!r.shape.Match(doc, r.values, r.places) {
		if err := r.matchByName(doc); err != nil {
			return err
		}
	}
	if r.respellTimes(); stamped {
		r.place([]byte(r.timeColumn), quotedTime(eventTime))
	}
	return nil
}

func (r *row) matchByName(doc []byte) error {
	if r.loads != r.table.loads {
		r.values, r.folded = make([][]byte, len(r.table.columns)), make([]string, len(r.table.columns))
	}
	clear(r.values)
	r.columns, r.places, r.loads = r.columns[:0], r.places[:0], r.table.loads
	if len(doc) == 0 {
		return errors.New("the record is empty, so it makes no row")
	}
	if doc[0] != '{' && !json.Valid(doc) {
		return errors.New("only a record that is JSON makes a row")
	}
	err := json.Fields(doc, func(name, raw []byte) error {
		r.place(name, raw)
		return nil
	})
	if err != nil {
		return fmt.Errorf("only a record that is JSON makes a row: %w", err)
	}
	if r.shape.Learn(doc) == len(r.columns) {
		for _, c := range r.columns {
			r.places = append(r.places, c.index)
		}
	}
	return nil
}

// place finds a field's column. Of fields with one name, the last counts.
func (r *row) place(name, raw []byte) {
	c, folded := r.table.byName[string(name)], ""
	if c == nil {
		folded = string(name)
		c = r.table.byName[strings.ToLower(folded)]
	}
	switch {
	case c != nil && r.values[c.index] == nil:
		r.columns, c.used = append(r.columns, c), true
	case c != nil && r.folded[c.index] == folded:
	case c != nil && folded == "": // Temp and temp cannot share a column, and the exact name wins.
		r.want(r.folded[c.index], r.values[c.index])
		r.places = r.places[:0]
	default:
		r.want(folded, raw)
		return
	}
	r.values[c.index], r.folded[c.index] = raw, folded
}

func (r *row) want(name string, raw []byte) {
	r.wanted = slices.DeleteFunc(r.wanted, func(c newColumn) bool { return c.name == name })
	if r.isTimeField(name, raw) {
		raw = quotedTime(r.time)
	}
	// A null tells no type, and needs no column yet. One more than the bound is enough to refuse the record.
	if (!r.table.create || !isNull(raw)) && len(r.wanted) <= r.table.maxColumns {
		r.wanted = append(r.wanted, newColumn{name, typeFor(raw, r.time)})
	}
}

// check finds what the server would let pass, or would not blame on the row.
func (r *row) check() error {
	for _, key := range r.table.keys {
		if raw := r.values[key.index]; raw == nil && !key.hasDefault || raw != nil && isNull(raw) {
			return errNoKey(key.name)
		}
	}
	for _, c := range r.columns {
		switch raw := r.values[c.index]; {
		case c.generated:
			return fmt.Errorf("the column %q is generated, so it takes no value; list the output's fields", c.name)
		case len(raw) > exactDigits && c.kind == doubleKind && r.table.create && losesDigits(raw):
			return fmt.Errorf("the column %q is double precision, and would round %.100s; alter its type to numeric",
				c.name, raw)
		}
	}
	return nil
}
