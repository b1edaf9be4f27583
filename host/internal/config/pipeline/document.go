package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Document is a TOML file: a pipeline, or one that goes with it, such as its test cases.
// It tolerates any encoding and line ending, knows the line of every key, and can be changed in place.
type Document struct {
	File string
	// Root holds what the TOML parser gave.
	Root map[string]any

	text   string
	places places
	// bom and crlf say how the file was saved.
	bom, crlf bool
}

// LoadDocument reads a file. Its error is Problems, unless the file could not be read.
func LoadDocument(file string) (*Document, error) {
	raw, err := readBounded(file, MaxFileSize)
	if err != nil {
		return nil, err
	}
	return ParseDocument(file, raw)
}

// ParseDocument is LoadDocument for a file's bytes.
func ParseDocument(file string, raw []byte) (*Document, error) {
	return ParseDocumentOf(file, "pipeline", raw, MaxFileSize)
}

// ParseDocumentOf is ParseDocument for another kind of file, with its own limit in bytes.
func ParseDocumentOf(file, kind string, raw []byte, limit int) (*Document, error) {
	doc, problems := decodeTOML(file, kind, raw, limit)
	return doc, problems.Err()
}

// LoadDocumentOf reads a file that messages call a file of that kind, with its own limit in bytes.
func LoadDocumentOf(file, kind string, limit int) (*Document, Problems) {
	raw, problems := ReadFile(file, kind, limit)
	if problems != nil {
		return nil, problems
	}
	return decodeTOML(file, kind, raw, limit)
}

// Line returns the line of the deepest part of path that is in the file.
func (d *Document) Line(path []string) int { return d.places.find(path).line }

// Problem blames the key at path, in which a list's element is named by its index.
func (d *Document) Problem(path []string, format string, args ...any) Problem {
	return Problem{File: d.File, Line: d.Line(path), Path: dotted(path), Message: oneLine(fmt.Sprintf(format, args...))}
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }), " ")
}

// TextLine returns the line of the file that holds line n, counted from 1, of the string at path.
func (d *Document) TextLine(path []string, n int) int {
	at := d.places.find(path)
	if at.firstText == 0 {
		return at.line
	}
	return min(at.firstText+max(n, 1)-1, at.lastText)
}

// Keys returns the keys of the table at path, in the file's order.
func (d *Document) Keys(path []string, table map[string]any) []string {
	below := d.places.find(path).below
	offset := func(key string) int { return below.find([]string{key}).offset }
	return slices.SortedFunc(maps.Keys(table), func(a, b string) int {
		return cmp.Or(cmp.Compare(offset(a), offset(b)), cmp.Compare(a, b))
	})
}
