package avro

import (
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/registry"
)

// Format declares the format.
var Format = format.Spec{
	Name: "avro",
	Help: "Container files, and messages with a schema file or a Confluent schema registry.",
	Options: []format.Option{
		{Name: "schema", Kind: format.Schema, Help: "Avro: the schema file."},
		registry.Option,
	},
	Extensions:  []format.Extension{{Name: ".avro"}},
	ContentType: "application/octet-stream",
	Binary:      true,
	Magic:       magic,
	NewFramer:   func() format.Framer { return new(framer) },
	NewDecoder: func(in format.Input) (format.Decoder, error) {
		r, err := NewReader(in.Format, in.CacheDir, in.Log)
		return r.Rows, err
	},
	NewEncoder: func(out format.Output) (format.Encoder, error) {
		w, err := NewWriter(out.Format, out.CacheDir, out.Subject)
		return format.Encoder{Message: w.AppendMessage, File: w.File}, err
	},
}
