package table

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/csv"
	"github.com/brume-edge/brume/host/internal/format/formats"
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
	f, err := r.detect(data)
	if err != nil {
		return nil, r.explain(0, err)
	}
	isCSV, lines := f.Name == csv.Format.Name, 0
	if isCSV {
		lines = bytes.Count(data, []byte("\n"))
	}
	b := builder{column: r.column, index: newIndex(lines)}
	if err := b.addAll(data, f); err != nil {
		return nil, r.explain(b.line, err)
	}
	b.openEnded = isCSV && !endsLine(data)
	b.text = bytes.Clone(b.text) // It has grown by more than it needs.
	return b.index, nil
}

// explain says where an error is, and drops the advice that only an input can follow.
func (r reader) explain(line int64, err error) error {
	place := r.name
	if line > 0 {
		place += ":" + strconv.FormatInt(line, 10)
	}
	clauses := strings.Split(strings.Replace(err.Error(), "the input's encoding", "the param encoding", 1), "; ")
	advice := slices.DeleteFunc(clauses[1:], func(clause string) bool { return strings.Contains(clause, "header_row") })
	return fmt.Errorf("%s: %s", place, strings.Join(clauses[:1+len(advice)], "; "))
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
func findHeader(text, column, delimiters string) (line int, likeliest []string) {
	for i, row := range strings.Split(text, "\n") {
		cells := strings.FieldsFunc(row, func(r rune) bool { return strings.ContainsRune(delimiters, r) })
		for i, cell := range cells {
			cells[i] = strings.Trim(cell, "\" \u00a0")
		}
		cells = slices.DeleteFunc(cells, func(cell string) bool { return cell == "" })
		hasColumn := csv.Find(cells, column) >= 0 || strings.Contains(row, `"`+column+`"`)
		switch {
		case hasColumn && len(cells) > 1:
			return i + 1, nil
		case hasColumn && line == 0: // The name alone may be a title.
			line = i + 1
		case len(likeliest) < 2 && len(cells) > len(likeliest):
			likeliest = cells
		}
	}
	return line, likeliest
}

func noColumn(column string, names []string) error {
	return fmt.Errorf("there is no column %q; set column to the one that identifies a row%s",
		column, suggest.Hint(column, names))
}
