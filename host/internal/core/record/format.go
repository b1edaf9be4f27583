package record

import "maps"

// The formats that a Record's own payload can have. Package formats lists them all.
const (
	FormatJSON = "json"
	FormatRaw  = "raw"
)

// Default bounds on one record.
const (
	DefaultMaxSize  = 16 << 20
	DefaultMaxDepth = 256
)

// MaxKey is the length in bytes of the longest key.
const MaxKey = 1024

// Format says how an input's or output's records are encoded.
type Format struct {
	// Name is empty when the user left it open: a file's extension decides, else JSON.
	Name string

	// Schema is the path of a schema file. SchemaText, if not empty, stands in for that file.
	Schema, SchemaText string
	// MaxSize bounds a record's bytes and MaxDepth its nesting.
	MaxSize, MaxDepth int

	// options holds those that the format declares. Copies of a Format share it, so it is never changed.
	options map[string][]string
}

// Text returns the value of one of the format's own options, such as "schema_registry.url", or "".
func (f Format) Text(option string) string {
	if values := f.options[option]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// List returns the values of an option that is a list.
func (f Format) List(option string) []string { return f.options[option] }

// With returns f with one of the format's own options set.
func (f Format) With(option string, values ...string) Format {
	options := map[string][]string{}
	maps.Copy(options, f.options)
	options[option], f.options = values, options
	return f
}
