// Package protobuf reads and writes Protocol Buffers, with a .proto file, a descriptor set or a schema registry.
package protobuf

import (
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/registry"
)

// Format declares the format.
var Format = format.Spec{
	Name: "protobuf",
	Help: "Messages with a `.proto` file, a descriptor set or a Confluent schema registry. " +
		"In a file, each follows its length.",
	Options: []format.Option{
		{Name: "schema", Kind: format.Schema, Help: "Protobuf: a `.proto` file, or a descriptor set."},
		registry.Option,
		{Name: "message", Help: "Protobuf: the type of message, such as `plant.Reading`. " +
			"Default: the one in the schema that no other contains."},
	},
	Check: func(f record.Format) (string, error) {
		if f.Schema == "" && f.Text("schema_registry.url") == "" {
			return "format", errors.New(`"protobuf" needs a schema, such as schema = "reading.proto", ` +
				`or a schema_registry`)
		}
		return "", nil
	},
	Bundle:           bundle,
	SchemaExtensions: []string{".proto", ".desc", ".protoset", ".binpb", ".pb"},
	ContentType:      "application/x-protobuf",
	Binary:           true,
	HasEmpty:         true,
	NewFramer:        format.Sequence(first).NewFramer,
	NewDecoder:       newDecoder,
	NewEncoder:       newEncoder,
}

// first finds a message after its length, as writeDelimitedTo writes it.
func first(data []byte) (start, end int, err error) {
	size, n := protowire.ConsumeVarint(data)
	if n < 0 {
		return 0, 0, protowire.ParseError(n)
	}
	if size > uint64(len(data)-n) {
		return 0, 0, io.ErrUnexpectedEOF
	}
	return n, n + int(size), nil
}
