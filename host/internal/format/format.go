// Package format defines what a format declares. Each format is a folder beside this file, and is listed in
// package formats. Packages framing, decode and encode do the work that is the same for all of them.
package format

import (
	"context"
	"log/slog"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A Spec declares one format.
type Spec struct {
	// Name is the value of the option format, and Help its sentence in the reference.
	Name, Help string
	// Options are the format's own keys in an input or output. Setting one of them chooses the format.
	Options []Option
	// Check, if set, refuses options that do not go together, and names the one to blame.
	Check func(record.Format) (option string, err error)
	// Bundle, if set, reads a schema file together with the files that it imports, as one SchemaText.
	Bundle func(path string) ([]byte, error)

	// Extensions are the endings of file names that choose the format.
	Extensions []Extension
	// SchemaExtensions choose it by the name of the schema file.
	SchemaExtensions []string
	// ContentType is what an HTTP output sends.
	ContentType string
	// Text is converted to UTF-8, and needs Encoding among the Options. Binary files are not made of lines.
	Text, Binary bool
	// Opaque messages become records as they are, without being checked. NewDecoder is not used.
	Opaque bool
	// HasEmpty says that a message of no bytes is a record, and goes to the Decoder. A tombstone never does.
	HasEmpty bool
	// Magic starts every message that the format's record.Layout makes. It tells which format replays a dead letter.
	Magic string
	// DecodedBy, if set, names the only input that reads the format. That input makes the records, with their times.
	DecodedBy string

	// NewFramer is nil if the format cannot be read from a file or a pipe.
	NewFramer func() Framer
	// NewDecoder is nil if a message is JSON already. Like NewEncoder, it must not use the network.
	NewDecoder func(Input) (Decoder, error)
	// NewEncoder is nil if the format cannot be written.
	NewEncoder func(Output) (Encoder, error)
}

// An Extension is the ending of a file name, in lower case and with its dot.
type Extension struct {
	Name string
	// Defaults are the values that it gives to options that the user has not set.
	Defaults map[string]string
}

// Input is what a format is told about the input that it decodes for.
type Input struct {
	Format record.Format
	// CacheDir is a folder for data that can be fetched again, or empty.
	CacheDir string
	Log      *slog.Logger
}

// A Decoder calls yield for each record in a message. It serves one goroutine.
//
// A payload with a layout must stay valid as long as the message does. One without is JSON, and is copied.
// An error makes the whole message a dead letter, so a Decoder waits for a service that is down, until ctx ends.
type Decoder func(ctx context.Context, message []byte, yield func(payload []byte, layout record.Layout)) error

// Output is what a format is told about the output that it encodes for.
type Output struct {
	Format record.Format
	// Fields, if any, are the only fields kept. IDField, if set, receives the record's ID.
	// Both have been applied to the records that an Encoder gets.
	Fields  []string
	IDField string
	// CacheDir is a folder for data that can be fetched again, or empty.
	CacheDir string
	// Subject is the schema registry's subject, unless Format names one.
	Subject string
}

// An Encoder writes the records of one output. It serves one goroutine.
type Encoder struct {
	// Message appends a message that stands alone. If it is nil, records are sent as they are.
	Message AppendFunc
	// File starts a file, or continues one that begins with head. What it returns appends a record, after the
	// header if the file has none yet. File is nil if the format cannot be written to a file or a pipe.
	File func(head []byte) (AppendFunc, error)
}

// An AppendFunc encodes doc, which is JSON or raw bytes. It is tried again after any error but an UnfitError.
type AppendFunc func(ctx context.Context, dst, doc []byte) ([]byte, error)

// An UnfitError says that a record can never be encoded.
type UnfitError struct{ error }

func (u UnfitError) Unwrap() error { return u.error }

// Unfit marks an error as the record's own fault.
func Unfit(err error) error { return UnfitError{err} }
