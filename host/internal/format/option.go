package format

import "slices"

// An Option is a key that a format adds to inputs and outputs. record.Format holds its value.
// Formats may declare the same option, if they give it the same Kind.
type Option struct {
	Name, Help string
	Kind       Kind
	// Required applies to the fields of a table that is present.
	Required bool
	// InputOnly keeps the option from outputs.
	InputOnly bool
	// Choices, if any, are the only values allowed.
	Choices []string
	// Parse, if set, checks text and returns it as it is to be stored.
	Parse func(text string) (string, error)
	// Fields are the keys of a Table. Their values are stored under "table.field".
	Fields []Option
}

// A Kind is the type of an option's value.
type Kind uint8

// The kinds of option. Text must not be empty if it is Required.
const (
	Text Kind = iota
	// Path is text that names a file, relative to the pipeline file.
	Path
	// Schema is the Path in record.Format.Schema, whose file is packed with the pipeline.
	Schema
	List
	// Line is a line number, from 1. It is stored as text.
	Line
	Table
)

// Paths returns the names of the options of kind Path.
func Paths(options []Option) (names []string) {
	for _, o := range options {
		if o.Kind == Path {
			names = append(names, o.Name)
		}
		for _, field := range Paths(o.Fields) {
			names = append(names, o.Name+"."+field)
		}
	}
	return names
}

// Has reports whether all of the names are the format's own options.
func (s *Spec) Has(names ...string) bool {
	for _, name := range names {
		if !slices.ContainsFunc(s.Options, func(o Option) bool { return o.Name == name }) {
			return false
		}
	}
	return true
}
