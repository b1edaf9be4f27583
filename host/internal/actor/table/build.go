package table

import (
	"bytes"
	"errors"
	"io"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/csv"
	"github.com/brume-edge/brume/host/internal/format/framing"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A builder fills an index.
type builder struct {
	*index
	column string
	// line is that of the row in hand, or 0.
	line int64

	// layout is that of the last row, finder reads the column from such a row, and own is its name there.
	layout record.Layout
	finder record.Extractor
	own    string
	// Reused memory.
	mended, doc, row, alias []byte
}

func (b *builder) addAll(data []byte, f record.Format) error {
	source, err := framing.NewReader(bytes.NewReader(data), framing.Options{Format: f})
	for err == nil {
		var batch *framing.Batch
		b.line = 0
		if batch, err = source.Read(); err != nil {
			break
		}
		for i := 0; i < len(batch.Messages) && err == nil; i++ {
			err = b.addMessage(&batch.Messages[i])
		}
		batch.Release()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (b *builder) addMessage(m *record.Message) (err error) {
	if b.line = m.Origin.At; m.Err != nil {
		return m.Err
	}
	if m.Layout == nil {
		b.mended = json.AppendMended(b.mended[:0], m.Payload) // Python writes NaN for an empty cell.
		m.Payload = b.mended
		b.doc, err = json.AppendCompact(b.doc[:0], m.Payload)
	} else {
		b.doc, err = m.Layout.AppendJSON(b.doc[:0], m.Payload)
	}
	if err != nil {
		return err
	}
	if b.finder == nil || m.Layout != b.layout {
		if b.layout, b.own = m.Layout, ""; m.Layout == nil {
			b.finder = json.NewExtractor([]string{b.column}, 0)
		} else {
			b.finder = m.Layout.NewExtractor([]string{b.column})
		}
	}
	var id [1]record.Value
	if err := b.finder.Extract(m.Payload, id[:]); err != nil {
		return err
	}
	switch {
	case id[0].Kind != record.Missing:
		return b.addRow(id[0], b.doc)
	case m.Layout == nil && isKeyed(b.doc):
		return b.addKeyed(m.Payload)
	}
	return noColumn(b.column, json.Names(b.doc))
}

// isKeyed reports whether a document is an object of rows, each under its identifier.
func isKeyed(doc []byte) bool {
	return json.Members(doc, func(_, raw []byte) error {
		if raw[0] != '{' {
			return errors.ErrUnsupported
		}
		return nil
	}) == nil
}

func (b *builder) addKeyed(doc []byte) error {
	counted := 0
	return json.Members(doc, func(name, raw []byte) (err error) {
		start := counted + bytes.Index(doc[counted:], raw)
		b.line += int64(bytes.Count(doc[counted:start], []byte("\n")))
		if b.doc, err = json.AppendCompact(b.doc[:0], raw); err == nil {
			err = b.addRow(record.TextValue(name), b.doc)
		}
		if counted = start + len(raw); err == nil {
			b.line += int64(bytes.Count(raw, []byte("\n")))
		}
		return err
	})
}

// addRow skips a row with no identifier, such as one of totals, which no record could find.
func (b *builder) addRow(id record.Value, doc []byte) error {
	written, alias := id.Bytes, id.Bytes
	if id.Kind != record.Text {
		b.alias = json.AppendValue(b.alias[:0], id)
		if written, alias = id.Written(), bytes.TrimSuffix(b.alias, []byte(".0")); id.Kind == record.Null {
			alias = written
		} else if len(written) == 0 {
			written = b.alias
		}
	}
	if len(written) == 0 {
		return nil
	}
	own := b.ownColumn(doc)
	b.row = append(b.row[:0], '{')
	err := json.Members(doc, func(name, raw []byte) error {
		if string(name) == own {
			return nil
		}
		if len(b.row) > 1 {
			b.row = append(b.row, ',')
		}
		b.row = append(append(json.AppendString(b.row, name), ':'), raw...)
		return nil
	})
	if b.row = append(b.row, '}'); err != nil {
		return err
	}
	return b.add(written, alias, b.row, b.line)
}

// ownColumn returns the identifier's name in a row. CSV may spell it in another case.
func (b *builder) ownColumn(doc []byte) string {
	if b.layout == nil {
		return b.column
	}
	if b.own == "" {
		var names []string
		_ = json.Members(doc, func(name, _ []byte) error { // The layout wrote it.
			names = append(names, string(name))
			return nil
		})
		b.own = names[csv.Find(names, b.column)]
	}
	return b.own
}
