// Package formats lists the formats, and finds the one that a node or a file uses.
package formats

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/avro"
	"github.com/brume-edge/brume/host/internal/format/cbor"
	"github.com/brume-edge/brume/host/internal/format/csv"
	"github.com/brume-edge/brume/host/internal/format/json"
	"github.com/brume-edge/brume/host/internal/format/msgpack"
	"github.com/brume-edge/brume/host/internal/format/protobuf"
	"github.com/brume-edge/brume/host/internal/format/raw"
	"github.com/brume-edge/brume/host/internal/format/sparkplug"
)

// All has a line for each format. The first is the default.
var All = []*format.Spec{
	&json.Format,
	&csv.Format,
	&avro.Format,
	&protobuf.Format,
	&cbor.Format,
	&msgpack.Format,
	&sparkplug.Format,
	&raw.Format,
}

// Names lists the formats' names.
func Names() (names []string) {
	for _, spec := range All {
		names = append(names, spec.Name)
	}
	return names
}

// Lookup returns the format with that name, or the default if the name is empty.
func Lookup(name string) (*format.Spec, error) {
	for _, spec := range All {
		if spec.Name == name || name == "" {
			return spec, nil
		}
	}
	return nil, fmt.Errorf("unknown format %q%s", name, suggest.Hint(name, Names()))
}

// Of returns the format of a node in a pipeline that has been parsed. It panics if the name is unknown.
func Of(f record.Format) *format.Spec {
	spec, err := Lookup(f.Name)
	if err != nil {
		panic(err)
	}
	return spec
}

// ReadSchema returns what stands for a format's schema file on another machine.
func ReadSchema(f record.Format) ([]byte, error) {
	if bundle := Of(f).Bundle; bundle != nil {
		return bundle(f.Schema)
	}
	return os.ReadFile(f.Schema)
}

// rotated matches what log rotation adds to a name, as in press.csv.1 or press.csv-20240131.
var rotated = regexp.MustCompile(`[.-][0-9-]+$`)

// ForFile fills in what the user left open and a path's extension tells.
func ForFile(path string, f record.Format) record.Format {
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(path)), ".gz")
	ending := filepath.Ext(rotated.ReplaceAllString(name, ""))
	for _, spec := range All {
		for _, extension := range spec.Extensions {
			if extension.Name != ending || f.Name != "" && f.Name != spec.Name {
				continue
			}
			f.Name = spec.Name
			for option, value := range extension.Defaults {
				if f.Text(option) == "" {
					f = f.With(option, value)
				}
			}
		}
	}
	return f
}

// ForReplay returns f with the format that reads message, which record.Layout.Message made.
// A file's name may have been all that chose that format.
func ForReplay(message []byte, f record.Format) record.Format {
	for _, spec := range All {
		if spec.Magic != "" && bytes.HasPrefix(message, []byte(spec.Magic)) {
			f.Name = spec.Name
		}
	}
	return f
}
