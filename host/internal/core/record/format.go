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

// Text returns the value of one of the format's own options, such as "schema_registry.url", or "".
func (f Format) Text(option string) string {
	if mark := f.marks()[option]; mark != nil && *mark != 0 {
		return string(rune(*mark))
	}
	if text := f.texts()[option]; text != nil {
		return *text
	}
	return ""
}

// List returns the values of an option that is a list.
func (f Format) List(string) []string { return f.Columns }

// With returns f with one of the format's own options set.
func (f Format) With(option string, values ...string) Format {
	if mark := f.marks()[option]; mark != nil {
		*mark = values[0][0]
	} else if text := f.texts()[option]; text != nil {
		*text = values[0]
	} else {
		f.Columns = values
	}
	return f
}

func (f *Format) marks() map[string]*byte {
	return map[string]*byte{"delimiter": &f.Delimiter, "decimal": &f.Decimal}
}

func (f *Format) texts() map[string]*string {
	return map[string]*string{
		"schema_registry.url": &f.Registry.URL, "schema_registry.subject": &f.Registry.Subject,
		"schema_registry.username": &f.Registry.Username, "schema_registry.password": &f.Registry.Password,
		"schema_registry.root_cas_file": &f.Registry.RootCAsFile,
	}
}
