package csv

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
)

// Format declares the format.
var Format = format.Spec{
	Name: "csv",
	Help: "Rows under a header. The delimiter, the header's line and the decimal mark are detected.",
	Options: []format.Option{
		{Name: "columns", Kind: format.List, Help: "CSV: the names of the columns, when there is no header."},
		{Name: "delimiter", Parse: parseDelimiter,
			Help: "CSV: the character between cells; a space stands for any number of them. " +
				"Default: detected when reading, a comma when writing."},
		{Name: "decimal", Choices: []string{".", ","},
			Help: "CSV: the decimal mark. Default: detected when reading, a point when writing."},
		{Name: "header_row", Kind: format.Line, InputOnly: true,
			Help: "CSV: the line that has the names, from 1. Default: detected."},
		{Name: "data_row", Kind: format.Line, InputOnly: true,
			Help: "CSV: the line of the first reading, from 1. Default: the one after the header and its units."},
		format.Encoding,
	},
	Check:       check,
	Extensions:  []format.Extension{{Name: ".csv"}, {Name: ".tsv", Defaults: map[string]string{"delimiter": "\t"}}},
	ContentType: "text/csv",
	Text:        true,
	Magic:       "\x01sep=",
	NewFramer:   func() format.Framer { return new(framer) },
	NewDecoder:  newDecoder,
	NewEncoder:  newEncoder,
}

// options are what the user has set. What is zero is detected.
type options struct {
	columns            []string
	delimiter, decimal byte
	headerRow, dataRow int
	charset            format.Charset
	// anyRows says that a row need not look like a reading.
	anyRows bool
	// linesBefore counts the lines that precede the data that is looked at.
	linesBefore int
}

func optionsOf(f record.Format) options {
	mark := func(option string) byte {
		if text := f.Text(option); text != "" {
			return text[0]
		}
		return 0
	}
	line := func(option string) int {
		n, _ := strconv.Atoi(f.Text(option)) // unset is 0
		return n
	}
	return options{
		columns: f.List("columns"), delimiter: mark("delimiter"), decimal: mark("decimal"),
		headerRow: line("header_row"), dataRow: line("data_row"), charset: format.CharsetOf(f),
		anyRows: f.Text("any_rows") != "",
	}
}

// AsTable returns f for a file whose header is on that line, and whose rows need not have a number or a time.
func AsTable(f record.Format, headerRow int) record.Format {
	return f.With("header_row", strconv.Itoa(headerRow)).With("data_row", strconv.Itoa(headerRow+1)).
		With("any_rows", "true")
}

func parseDelimiter(mark string) (string, error) {
	if mark == `\t` || mark == "tab" {
		mark = "\t"
	}
	if len(mark) != 1 || strings.ContainsAny(mark, "\"\r\n\x00") || mark[0] > '~' {
		return "", fmt.Errorf(`%q cannot separate cells; use one ASCII character, such as ";" or "\t"`, mark)
	}
	return mark, nil
}

func check(f record.Format) (option string, err error) {
	o := optionsOf(f)
	if o.dataRow > 0 && o.dataRow <= o.headerRow {
		return "data_row", fmt.Errorf("must be below the header; choose %d or more", o.headerRow+1)
	}
	if o.dataRow == 1 && len(o.columns) == 0 {
		return "data_row", errors.New("leaves no line for a header; name the cells with columns = [...]")
	}
	if o.delimiter != 0 && o.delimiter == o.decimal {
		return "decimal",
			errors.New(`is the same as the delimiter; with decimal commas, cells are usually separated by ";"`)
	}
	return "", nil
}
