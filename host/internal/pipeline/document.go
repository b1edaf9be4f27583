package pipeline

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Document is a TOML file that goes with a pipeline, such as its test cases. It is read
// as leniently as a pipeline, knows the line of every key, and can be changed in place.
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
	raw, err := readBounded(file)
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
	root, found, problems := decodeUpTo(file, kind, raw, limit)
	if problems != nil {
		return nil, problems
	}
	return &Document{
		File: file, Root: root, text: PlainText(raw), places: found,
		bom: bytes.HasPrefix(raw, []byte("\ufeff")), crlf: bytes.Contains(raw, []byte("\r\n")),
	}, nil
}

// Line returns the line of the deepest part of path that is in the file.
func (d *Document) Line(path []string) int { return d.places.find(path).line }

// Problem blames the key at path.
func (d *Document) Problem(path []string, format string, args ...any) Problem {
	return Problem{File: d.File, Line: d.Line(path), Path: dotted(path), Message: fmt.Sprintf(format, args...)}
}

// TextLine returns the line of the file that holds line n, counted from 1, of the string at path.
func (d *Document) TextLine(path []string, n int) int { return d.places.find(path).textLine(n) }

// Keys returns the keys of the table at path, in the file's order.
func (d *Document) Keys(path []string, table map[string]any) []string {
	return d.places.keys(path, table)
}

// A Setting gives the key at Path a Value, which is written in TOML.
type Setting struct {
	Path  []string
	Value string
}

// With returns the file's bytes with the settings made, and all else as it was. A new
// key goes at the end of the nearest table that has a header or braces.
func (d *Document) With(settings []Setting) ([]byte, error) {
	var splices []splice
	filled := map[*place]bool{}
	for _, s := range settings {
		next, ok := d.splice(s, filled)
		if !ok {
			return nil, fmt.Errorf("%s:%d: cannot rewrite %s as it is written; write it as `key = [...]`", d.File, d.Line(s.Path), s.Path[len(s.Path)-1])
		}
		splices = append(splices, next)
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	text, done := "", 0
	if d.bom {
		text = "\ufeff"
	}
	for _, s := range splices {
		text, done = text+d.text[done:s.start]+s.text, s.end
	}
	if text += d.text[done:]; d.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return []byte(text), nil
}

type splice struct {
	start, end int
	text       string
}

// splice notes in filled the tables in braces that it has added to.
func (d *Document) splice(s Setting, filled map[*place]bool) (splice, bool) {
	var table *place
	var rest []string
	at := &place{below: d.places}
	for i, key := range s.Path {
		if at.tail > 0 {
			table, rest = at, s.Path[i:]
		}
		if at = at.below[key]; at == nil {
			break
		}
	}
	switch {
	case at != nil:
		return splice{at.start, at.end, s.Value}, at.end > 0
	case table == nil:
		return splice{}, false
	}
	pair, end := dotted(rest)+" = "+s.Value, table.tail
	switch {
	case !table.inline:
		// The new line goes below any comment, and is indented as the one above.
		line := d.text[strings.LastIndexByte(d.text[:table.offset], '\n')+1:]
		end += strings.IndexByte(d.text[end:]+"\n", '\n')
		pair = "\n" + line[:len(line)-len(strings.TrimLeft(line, " \t"))] + pair
	case len(table.below) > 0 || filled[table]:
		pair = ", " + pair
	}
	filled[table] = true
	return splice{end, end, pair}, true
}
