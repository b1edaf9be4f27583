package record

// The names of the formats.
const (
	FormatJSON = "json"
	FormatCSV  = "csv"
	FormatAvro = "avro"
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

	// Columns names the columns of CSV that has no header.
	Columns []string
	// Delimiter and Decimal are CSV's separator and decimal mark. Zero means to detect them.
	Delimiter, Decimal byte

	// Schema is the path of an Avro schema. SchemaText, if not empty, stands in for that file.
	Schema, SchemaText string
	Registry           Registry

	// MaxSize bounds a record's bytes and MaxDepth its nesting.
	MaxSize, MaxDepth int
}

// Registry locates a Confluent schema registry. It is unused when URL is empty.
type Registry struct {
	URL                string
	Username, Password string
	// RootCAsFile is the path of the certificates to trust in place of the system's.
	RootCAsFile string
	// Subject is where an output registers its schema, or finds it.
	Subject string
}
