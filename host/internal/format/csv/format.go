package csv

import (
	"errors"
	"fmt"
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
			Help: "CSV: the character between cells. Default: detected when reading, a comma when writing."},
		{Name: "decimal", Choices: []string{".", ","},
			Help: "CSV: the decimal mark. Default: detected when reading, a point when writing."},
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
}

func optionsOf(f record.Format) options {
	mark := func(option string) byte {
		if text := f.Text(option); text != "" {
			return text[0]
		}
		return 0
	}
	return options{f.List("columns"), mark("delimiter"), mark("decimal")}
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
	if o := optionsOf(f); o.delimiter != 0 && o.delimiter == o.decimal {
		return "decimal",
			errors.New(`is the same as the delimiter; with decimal commas, cells are usually separated by ";"`)
	}
	return "", nil
}
