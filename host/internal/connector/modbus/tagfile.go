package modbus

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/csv"
	"github.com/brume-edge/brume/host/internal/format/framing"
	"github.com/brume-edge/brume/host/internal/format/json"
)

const maxTagFile, maxHeaderLine = 4 << 20, 50

// columnNames has the headings that mean each of a tag's options. "slave" says which unit a row belongs to, since a
// column "unit" holds °C or bar.
var columnNames = []string{
	"name tag tagname variable variablename symbol",
	"address addr register registeraddress modbusaddress startaddress",
	"table registertype area function functioncode fc",
	"type datatype format",
	"order byteorder wordorder endianness",
	"bit bitnumber",
	"length registers words",
	"scale scaling scalefactor factor multiplier",
	"offset",
	"slave slaveid unitid",
}

type tagFile struct {
	name string
	data []byte
}

// A tagRow is one row of a CSV file.
type tagRow struct {
	line int64
	writtenTag
}

// addFile adds the tags of a CSV file that belong to the unit.
func (l *tagList) addFile(f tagFile, unit int, log *slog.Logger) error {
	file := f.name
	rows, unused, err := readTagRows(file, f.data)
	if err != nil {
		return err
	}
	var skipped []string
	before, offsetIsAddress := len(l.points), true
	for _, row := range rows {
		if slave := row.writtenTag["slave"]; slave != "" {
			if n, err := strconv.Atoi(slave); err != nil {
				return fmt.Errorf("%s:%d: %q is not the number of a unit", file, row.line, slave)
			} else if n != unit {
				continue
			}
		}
		// Manuals have headings between their tags, and addresses that are reserved.
		if w := row.writtenTag; w["name"] == "" || w["address"]+w["table"]+w["type"] == "" {
			skipped = append(skipped, strconv.FormatInt(row.line, 10))
			continue
		}
		if err := l.add(row.writtenTag, true); err != nil {
			return fmt.Errorf("%s:%d: %w", file, row.line, err)
		}
		offset, err := strconv.Atoi(row.writtenTag["offset"])
		start := l.points[len(l.points)-1].Start
		offsetIsAddress = offsetIsAddress && err == nil && (offset == start || offset == start+1)
	}
	switch added := len(l.points) - before; {
	case added == 0:
		return fmt.Errorf("%s has no tags for unit %d", file, unit)
	case added > 1 && offsetIsAddress:
		return fmt.Errorf(`%s: the column "offset" would be added to the values, but it repeats the addresses; `+
			"rename or remove it", file)
	}
	if len(skipped) > 0 {
		log.Warn("rows with no name or no address are not read", "file", file, "lines", suggest.List(skipped))
	}
	if len(unused) > 0 {
		log.Info("some columns of the tag list are not used", "file", file, "columns", suggest.List(unused))
	}
	return nil
}

// tagFormat takes the first line that heads a name and an address for the header, and every row below it for data.
// If there is none, the header is detected as in any file, so that an error can say what it lacks.
func tagFormat(data []byte) record.Format {
	plain := record.Format{Name: csv.Format.Name, MaxSize: maxTagFile}
	for line := 1; line <= maxHeaderLine; line++ {
		table := csv.AsTable(plain, line)
		reader, err := framing.NewReader(bytes.NewReader(data), framing.Options{Format: table})
		if err != nil {
			break
		}
		if batch, err := reader.Read(); err == nil && slices.ContainsFunc(batch.Messages, func(m record.Message) bool {
			_, _, err := readTagRow(m)
			return err == nil
		}) {
			return table
		}
	}
	return plain
}

// readTagRows returns the rows that have a name or an address, and the headings that mean nothing to it.
func readTagRows(file string, data []byte) (rows []tagRow, unused []string, err error) {
	reader, err := framing.NewReader(bytes.NewReader(data), framing.Options{Name: file, Format: tagFormat(data)})
	for err == nil {
		var batch *framing.Batch
		if batch, err = reader.Read(); err != nil {
			break
		}
		for _, m := range batch.Messages {
			row := tagRow{line: m.Origin.At}
			if row.writtenTag, unused, err = readTagRow(m); err != nil {
				return nil, nil, fmt.Errorf("%s:%d: %w", file, row.line, err)
			}
			if row.writtenTag["name"] != "" || row.writtenTag["address"] != "" {
				rows = append(rows, row)
			}
		}
		batch.Release()
	}
	if !errors.Is(err, io.EOF) {
		return nil, nil, fmt.Errorf("%s: %w", file, err)
	}
	return rows, unused, nil
}

func readTagRow(m record.Message) (written writtenTag, unused []string, err error) {
	doc, err := (&record.Record{Payload: m.Payload, Layout: m.Layout}).Bytes()
	if err = cmp.Or(m.Err, err); err != nil {
		return nil, nil, err
	}
	written, headings := writtenTag{}, map[string]string{}
	err = json.Members(doc, func(heading, cell []byte) error {
		option := lookUp(columnNames, string(heading))
		if option == "" {
			unused = append(unused, string(heading))
			return nil
		}
		if other := headings[option]; other != "" {
			return fmt.Errorf("the columns %q and %q both give the %s; rename or remove one", other, heading, option)
		}
		headings[option], written[option] = string(heading), cellText(cell)
		return nil
	})
	for _, option := range []string{"name", "address"} {
		if err == nil && headings[option] == "" {
			err = fmt.Errorf("the header needs a column %q%s", option, otherColumns(unused))
		}
	}
	if name := asWritten(m, headings["name"]); name != "" {
		written["name"] = name
	}
	// Under a heading such as "function", a number is a function code.
	if code := written["table"]; strings.HasPrefix(fold(headings["table"]), "f") && len(code) <= 2 {
		if _, err := strconv.Atoi(code); err == nil {
			written["table"] = "fc" + code
		}
	}
	// Some lists have the table under "type".
	if headings["table"] == "" && lookUp(tableNames, written["type"]) != "" {
		written["table"], written["type"] = written["type"], ""
	}
	return written, unused, err
}

// asWritten returns the spelling of a cell that is not read as text, such as NA or 1.10, and otherwise "".
func asWritten(row record.Message, heading string) string {
	var cell [1]record.Value
	if row.Layout == nil || row.Layout.NewExtractor([]string{heading}).Extract(row.Payload, cell[:]) != nil {
		return ""
	}
	if cell[0].Kind == record.Float {
		return string(cell[0].Bytes)
	}
	return strings.TrimSpace(string(cell[0].Written()))
}

func otherColumns(unused []string) string {
	if len(unused) == 0 {
		return ""
	}
	return "; rename one of " + suggest.List(unused)
}

// cellText takes a cell as JSON. A dash stands for nothing, and a spreadsheet may have given whole numbers decimals.
func cellText(cell []byte) string {
	value, _ := json.ParseValue(cell)
	switch value.Kind {
	case record.Text:
		if text := strings.TrimSpace(string(value.Bytes)); !slices.Contains([]string{"-", "–"}, text) {
			return text
		}
		return ""
	case record.Null:
		return ""
	case record.Float:
		return strconv.FormatFloat(value.Float(), 'f', -1, 64)
	}
	return string(cell)
}
