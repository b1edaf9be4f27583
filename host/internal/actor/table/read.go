package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/csv"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/host/internal/format/framing"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// maxHead bounds the text in which a header is looked for.
const maxHead = 64 << 10

// A reader knows how one table is written.
type reader struct {
	// name is the file's, as the pipeline has it.
	name, column string
	format       record.Format
}

// read refuses a whole file if any row is wrong. Its errors name the file.
func (r reader) read(data []byte) (*index, error) {
	b := builder{column: r.column, index: newIndex()}
	f, err := r.detect(data)
	if err == nil {
		b.openEnded = f.Name == csv.Format.Name && !endsLine(data)
		err = b.addAll(data, f)
	}
	switch {
	case err != nil && b.line > 0:
		return nil, fmt.Errorf("%s:%d: %s", r.name, b.line, forTables(err))
	case err != nil:
		return nil, fmt.Errorf("%s: %s", r.name, forTables(err))
	}
	b.text = bytes.Clone(b.text) // It has grown by more than it needs.
	return b.index, nil
}

// forTables drops the advice that only an input can follow.
func forTables(err error) string {
	clauses := slices.DeleteFunc(strings.Split(err.Error(), "; "), func(clause string) bool {
		return strings.Contains(clause, "header_row")
	})
	if len(clauses) == 0 {
		return err.Error()
	}
	return strings.Replace(strings.Join(clauses, "; "), "the input's encoding", "the param encoding", 1)
}

// endsLine also knows UTF-16, and the byte with which DOS programs end a file.
func endsLine(data []byte) bool {
	data = bytes.TrimRight(data, "\x00\x1a ")
	return bytes.HasSuffix(data, []byte("\n")) || bytes.HasSuffix(data, []byte("\r"))
}

// detect tells JSON from CSV, by the file's extension or else its first character.
func (r reader) detect(data []byte) (record.Format, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0")) {
		return r.format, errors.New("this is a workbook or an archive; save the table as CSV")
	}
	// Text that is wrongly encoded is reported later, with its line.
	text, err := format.CharsetOf(r.format).Decode(data)
	if err != nil {
		text = data
	}
	head := pipeline.PlainText(text[:min(len(text), maxHead)])
	start := strings.TrimSpace(head)
	if start == "" {
		return r.format, errors.New("the file is empty")
	}
	f := formats.ForFile(r.name, r.format)
	if f.MaxSize = maxFile; f.Name == json.Format.Name || f.Name == "" && strings.ContainsAny(start[:1], "[{") {
		f.Name = json.Format.Name
		return f, nil
	}
	f.Name = csv.Format.Name
	line, seen := findHeader(head, r.column, ",;\t|"+f.Text("delimiter"))
	switch {
	case line > 0:
		return csv.AsTable(f, line), nil
	case err != nil:
		return f, err
	}
	return f, noColumn(r.column, seen)
}

// findHeader returns the first line that has the column's name as a cell, or else 0 and the likeliest header. Unlike
// readings, the rows of a table may be all words, so their look cannot tell where they start.
func findHeader(text, column, delimiters string) (line int, widest []string) {
	for row := range strings.Lines(text) {
		line++
		cells := strings.FieldsFunc(row, func(r rune) bool { return strings.ContainsRune(delimiters, r) })
		for i, cell := range cells {
			cells[i] = strings.Trim(cell, "\"\n \u00a0")
		}
		cells = slices.DeleteFunc(cells, func(cell string) bool { return cell == "" })
		if csv.Find(cells, column) >= 0 || strings.Contains(row, `"`+column+`"`) {
			return line, nil
		}
		if len(widest) < 2 && len(cells) > len(widest) {
			widest = cells
		}
	}
	return 0, widest
}

func noColumn(column string, names []string) error {
	return fmt.Errorf("there is no column %q; set column to the one that identifies a row%s",
		column, suggest.Hint(column, names))
}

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
	doc, row, alias []byte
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
