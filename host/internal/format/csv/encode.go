package csv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/json"
)

type encoder struct {
	options options
	// columns is empty if a record decides them.
	columns []string
	rows    rowWriter
}

func newEncoder(o format.Output) (format.Encoder, error) {
	e := &encoder{options: optionsOf(o.Format)}
	names := o.Fields
	if len(names) == 0 {
		names = e.options.columns
	}
	if len(names) > 0 && o.IDField != "" {
		names = append(slices.Clip(names), o.IDField)
	}
	for _, name := range names {
		if !slices.Contains(e.columns, name) {
			e.columns = append(e.columns, name)
		}
	}
	return format.Encoder{Message: e.appendMessage, File: e.openFile}, nil
}

// appendMessage writes what an input with the same format reads: a row below its header,
// or alone if the option columns is set.
func (e *encoder) appendMessage(ctx context.Context, dst, doc []byte) ([]byte, error) {
	e.rows = rowWriter{
		style: StyleOf(e.options), columns: e.columns, headed: len(e.options.columns) > 0, row: e.rows.row,
	}
	dst, err := e.rows.appendRow(ctx, dst, doc)
	return bytes.TrimSuffix(dst, []byte("\n")), err
}

func (e *encoder) openFile(head []byte) (format.AppendFunc, error) {
	if bytes.IndexByte(head[:min(len(head), 4)], 0) >= 0 {
		return nil, errors.New("the file is not CSV in UTF-8; choose another path")
	}
	existing, style := ReadHeader(head, e.options)
	if len(existing) == 0 {
		return (&rowWriter{style: style, columns: e.columns}).appendRow, nil
	}
	for _, name := range e.columns {
		if Find(existing, name) < 0 {
			return nil, fmt.Errorf("the file's header has no column %q, only %s; "+
				"choose another path, or move the file away", name, suggest.List(existing))
		}
	}
	return (&rowWriter{style: style, columns: existing, headed: true}).appendRow, nil
}

// A rowWriter writes the rows under one header.
type rowWriter struct {
	style   Style
	columns []string
	headed  bool
	row     []record.Value
}

func (w *rowWriter) appendRow(_ context.Context, dst, doc []byte) ([]byte, error) {
	columns, err := w.fillRow(doc)
	if err != nil {
		return dst, format.Unfit(err)
	}
	if !w.headed {
		dst = w.style.AppendBreak(w.style.AppendHeader(dst, columns))
		w.columns, w.headed = columns, true
	}
	return w.style.AppendBreak(w.style.AppendRow(dst, w.row)), nil
}

// fillRow puts the document's values in w.row, and returns their columns.
func (w *rowWriter) fillRow(doc []byte) ([]string, error) {
	if len(doc) == 0 {
		return nil, errors.New("an empty record makes no row of CSV")
	}
	columns, next := w.columns, 0
	w.row = append(w.row[:0], make([]record.Value, len(columns))...)
	err := json.Fields(doc, func(name, raw []byte) (err error) {
		i := next
		switch {
		case len(w.columns) == 0:
			columns, w.row = append(columns, string(name)), append(w.row, record.Value{})
		case i == len(columns) || columns[i] != string(name):
			i = Find(columns, string(name))
		}
		if i < 0 || w.row[i].Kind != record.Missing {
			return fmt.Errorf("the header has no column for the field %q; list the columns to keep in fields", name)
		}
		next = i + 1
		if w.row[i], err = json.ParseValue(raw); err != nil {
			return fmt.Errorf("a row of CSV needs a record that is JSON: %w", err)
		}
		return nil
	})
	if err == nil && len(columns) == 0 {
		err = errors.New("a record with no fields makes no header; list the columns in fields")
	}
	return columns, err
}
