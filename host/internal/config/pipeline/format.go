package pipeline

import (
	"fmt"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
)

func formatOptions(f *record.Format) []Option {
	return []Option{
		choice("format", func(name string) {
			f.Name = name
		}, []string{record.FormatJSON, record.FormatCSV, record.FormatAvro, record.FormatRaw},
			"The encoding. Default: the one that the options below belong to, else what a file's extension says, "+
				"else `json`."),
		texts("columns", &f.Columns, "CSV: the names of the columns, when there is no header."),
		textAs("delimiter", func(mark string) error {
			if mark == `\t` || mark == "tab" {
				mark = "\t"
			}
			if len(mark) != 1 || strings.ContainsAny(mark, "\"\r\n\x00") || mark[0] > '~' {
				return fmt.Errorf(`%q cannot separate cells; use one ASCII character, such as ";" or "\t"`, mark)
			}
			f.Delimiter = mark[0]
			return nil
		}, "CSV: the character between cells. Default: detected when reading, a comma when writing."),
		choice("decimal", func(mark string) { f.Decimal = mark[0] }, []string{".", ","},
			"CSV: the decimal mark. Default: detected when reading, a point when writing."),
		text("schema", &f.Schema, "Avro: the schema file.").asPath(),
		table("schema_registry", []Option{
			text("url", &f.Registry.URL, "The registry's address.").required(),
			optionalText("username", &f.Registry.Username, "The user, for basic authentication."),
			optionalText("password", &f.Registry.Password, "That user's password."),
			optionalText("root_cas_file", &f.Registry.RootCAsFile,
				"The certificates to trust in place of the system's.").asPath(),
			optionalText("subject", &f.Registry.Subject, "Where an output registers its schema, or finds it."),
		}, "Avro: a Confluent schema registry."),
	}
}
