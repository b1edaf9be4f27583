package encode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/csv"
	"github.com/brume-edge/brume/host/internal/format/json"
)

type csvCodec struct {
	format record.Format
	// columns is empty if a record decides them.
	columns []string
	table   csvTable
}

func newCSV(o Options) (codec, error) {
	c := &csvCodec{format: o.Format}
	names := o.Fields
	if len(names) == 0 {
		names = o.Format.Columns
	}
	if len(names) > 0 && o.IDField != "" {
		names = append(slices.Clip(names), o.IDField)
	}
	for _, name := range names {
		if !slices.Contains(c.columns, name) {
			c.columns = append(c.columns, name)
		}
	}
	return c, nil
}

// appendMessage writes what an input with the same format reads: a row alone if there are columns, else below its
// header.
func (c *csvCodec) appendMessage(ctx context.Context, dst, doc []byte) ([]byte, error) {
	c.table = csvTable{
		style: csv.StyleOf(c.format), columns: c.columns, headed: len(c.format.Columns) > 0, row: c.table.row,
	}
	dst, err := c.table.appendRow(ctx, dst, doc)
	return bytes.TrimSuffix(dst, []byte("\n")), err
}

func (c *csvCodec) openFile(head []byte) (appendFunc, error) {
	if bytes.IndexByte(head[:min(len(head), 4)], 0) >= 0 {
		return nil, errors.New("the file is not CSV in UTF-8; choose another path")
	}
	existing, style := csv.ReadHeader(head, c.format)
	if len(existing) == 0 {
		return (&csvTable{style: style, columns: c.columns}).appendRow, nil
	}
	for _, name := range c.columns {
		if csv.Find(existing, name) < 0 {
			return nil, fmt.Errorf("the file's header has no column %q, only %s; "+
				"choose another path, or move the file away", name, suggest.List(existing))
		}
	}
	return (&csvTable{style: style, columns: existing, headed: true}).appendRow, nil
}

// A csvTable writes the rows under one header.
type csvTable struct {
	style   csv.Style
	columns []string
	headed  bool
	row     []record.Value
}

func (t *csvTable) appendRow(_ context.Context, dst, doc []byte) ([]byte, error) {
	columns, err := t.fillRow(doc)
	if err != nil {
		return dst, unfit(err)
	}
	if !t.headed {
		dst = t.style.AppendBreak(t.style.AppendHeader(dst, columns))
		t.columns, t.headed = columns, true
	}
	return t.style.AppendBreak(t.style.AppendRow(dst, t.row)), nil
}

// fillRow puts the document's values in t.row, and returns their columns.
func (t *csvTable) fillRow(doc []byte) ([]string, error) {
	if len(doc) == 0 {
		return nil, errors.New("an empty record makes no row of CSV")
	}
	columns, next := t.columns, 0
	t.row = append(t.row[:0], make([]record.Value, len(columns))...)
	err := members(doc, func(name, raw []byte) (err error) {
		i := next
		switch {
		case len(t.columns) == 0:
			columns, t.row = append(columns, string(name)), append(t.row, record.Value{})
		case i == len(columns) || columns[i] != string(name):
			i = csv.Find(columns, string(name))
		}
		if i < 0 || t.row[i].Kind != record.Missing {
			return fmt.Errorf("the header has no column for the field %q; list the columns to keep in fields", name)
		}
		next = i + 1
		if t.row[i], err = json.ParseValue(raw); err != nil {
			return fmt.Errorf("a row of CSV needs a record that is JSON: %w", err)
		}
		return nil
	})
	if err == nil && len(columns) == 0 {
		err = errors.New("a record with no fields makes no header; list the columns in fields")
	}
	return columns, err
}
