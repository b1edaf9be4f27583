package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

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
			return nil, fmt.Errorf("%s:%d: cannot rewrite %s as it is written; write it as `key = [...]`",
				d.File, d.Line(s.Path), s.Path[len(s.Path)-1])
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

// splice returns the edit that makes one setting. It records in filled each inline table that it adds to.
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
