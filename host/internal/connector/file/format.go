// Package file holds the components that read and write files, standard input
// and standard output.
package file

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// rotated matches what log rotation adds to a name, as in press.csv.1 or press.csv-20240131.
var rotated = regexp.MustCompile(`[.-][0-9-]+$`)

// FormatOf fills in what the user left open and a path's extension tells.
func FormatOf(path string, format record.Format) record.Format {
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(path)), ".gz")
	extension := filepath.Ext(rotated.ReplaceAllString(name, ""))
	if format.Name == "" {
		switch extension {
		case ".csv", ".tsv":
			format.Name = record.FormatCSV
		case ".json", ".jsonl", ".ndjson":
			format.Name = record.FormatJSON
		case ".avro":
			format.Name = record.FormatAvro
		}
	}
	if extension == ".tsv" && format.Delimiter == 0 {
		format.Delimiter = '\t'
	}
	return format
}

func isGzip(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gz") }
