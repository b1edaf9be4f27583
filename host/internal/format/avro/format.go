package avro

import "github.com/brume-edge/brume/host/internal/format"

// Format declares the format.
var Format = format.Spec{
	Name: "avro",
	Help: "Container files, and messages with a schema file or a Confluent schema registry.",
	Options: []format.Option{
		{Name: "schema", Kind: format.Schema, Help: "Avro: the schema file."},
		{Name: "schema_registry", Kind: format.Table,
			Help: "Avro: a Confluent schema registry.", Fields: []format.Option{
				{Name: "url", Required: true, Help: "The registry's address."},
				{Name: "username", Help: "The user, for basic authentication."},
				{Name: "password", Help: "That user's password."},
				{Name: "root_cas_file", Kind: format.Path, Help: "The certificates to trust in place of the system's."},
				{Name: "subject", Help: "Where an output registers its schema, or finds it."},
			}},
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
