package pipeline

import (
	"path/filepath"
	"time"
)

// A Form reads a Document of another kind as a pipeline file is read: with
// variables, with options, and with all of its problems together.
type Form struct {
	// Root is the Document's, with the variables replaced.
	Root Table
	r    *reader
}

// LoadForm reads a file that messages call a file of that kind. The Form
// is nil if the file is not TOML; otherwise it collects the problems itself.
func LoadForm(file, kind string, lookupEnv func(string) (string, bool)) (*Form, Problems) {
	doc, problems := LoadDocumentOf(file, kind, MaxFileSize)
	if problems != nil {
		return nil, problems
	}
	r := &reader{
		Pipeline: &Pipeline{File: file, Dir: filepath.Dir(file), doc: *doc}, parser: Parser{LookupEnv: lookupEnv},
	}
	return &Form{Root: r.expand(nil, doc.Root).(Table), r: r}, nil
}

// Read sets options from the table at path, which may be absent, and reports any other keys.
func (f *Form) Read(path []string, table any, options ...Option) {
	f.r.readTable(path, table, options)
}

// Keys returns the keys of the table at path, in the file's order.
func (f *Form) Keys(path []string, table Table) []string { return f.r.doc.Keys(path, table) }

// Fail adds a problem with the key at path.
func (f *Form) Fail(path []string, format string, args ...any) { f.r.fail(path, format, args...) }

// Problem blames the key at path, without adding to the Form's problems.
func (f *Form) Problem(path []string, format string, args ...any) Problem {
	return f.r.Problem(path, format, args...)
}

// Problems returns all that has been found so far.
func (f *Form) Problems() Problems { return f.r.problems.Sorted() }

// NewOption returns an option of a Form, whose value set checks and stores.
func NewOption(name string, set func(value any) error) Option { return Option{Name: name, set: set} }

// Need makes an option required. The help follows the message that it is missing.
func (o Option) Need(help string) Option { o.Required, o.Help = true, help; return o }

// PathOption is a path, which if relative starts at the Form's file.
func PathOption(name string, into *string) Option { return text(name, into, "").asPath() }

// TextOption is text that is not empty.
func TextOption(name string, into *string) Option { return text(name, into, "") }

// TextsOption is a list of distinct texts, or one.
func TextsOption(name string, into *[]string) Option { return texts(name, into, "") }

// IntOption is a whole number within a range.
func IntOption(name string, into *int, least, most int64) Option {
	return integer(name, into, least, most, "")
}

// TableOption is a table with any keys.
func TableOption(name string, into *Table) Option { return openTable(name, into, "") }

// BoolOption is true or false, and false if it is absent.
func BoolOption(name string, into *bool) Option { return boolean(name, into, "") }

// DurationOption is a duration with its unit.
func DurationOption(name string, into *time.Duration, least time.Duration) Option {
	return duration(name, into, least, "")
}
