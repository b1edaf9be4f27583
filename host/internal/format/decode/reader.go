package decode

import (
	"bytes"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// maxLayouts bounds the extractors that a Reader keeps.
const maxLayouts = 64

// A Reader extracts fields from records in any format. It serves one goroutine.
type Reader struct {
	payload extractors
	// With metadata among the fields, the payload's fields are read into
	// scratch, and places says where each belongs in the row.
	places  []int
	scratch []record.Value
	meta    []metaField
}

type metaField struct {
	place  int
	header string
	// marked is the name with its @, which literal reads from a payload.
	marked  []byte
	literal extractors
}

// NewReader returns a Reader of the named fields. A name such as @mqtt_topic reads
// metadata as text. Where there is no such metadata it is an ordinary name, so
// that a payload's @timestamp can be read.
func NewReader(fields []string, maxDepth int) *Reader {
	r := &Reader{payload: extractors{maxDepth: maxDepth}}
	for i, field := range fields {
		if header, ok := strings.CutPrefix(field, "@"); ok {
			r.meta = append(r.meta, metaField{
				i, header, []byte(field), extractors{fields: []string{field}, maxDepth: maxDepth},
			})
		} else {
			r.payload.fields, r.places = append(r.payload.fields, field), append(r.places, i)
		}
	}
	r.scratch = make([]record.Value, len(r.places))
	return r
}

// Read sets every element of row, one for each field. The values stay valid as
// long as the record does. If the payload is not valid, its fields are missing
// and the error says why. The payload is parsed only if it has fields to give.
func (r *Reader) Read(rec *record.Record, row []record.Value) error {
	return r.read(rec, row, len(rec.Payload) > 0 && len(r.places) > 0)
}

func (r *Reader) read(rec *record.Record, row []record.Value, parse bool) (err error) {
	values := row
	if r.meta != nil {
		values = r.scratch
	}
	if parse {
		err = r.payload.of(rec.Layout).Extract(rec.Payload, values)
	}
	if !parse || err != nil {
		clear(values)
	}
	if r.meta != nil {
		for i, place := range r.places {
			row[place] = values[i]
		}
		for i := range r.meta {
			r.meta[i].read(rec, row[r.meta[i].place:][:1])
		}
	}
	return err
}

func (f *metaField) read(rec *record.Record, cell []record.Value) {
	value, ok := rec.Meta.Get(f.header)
	switch {
	case value != nil:
		cell[0] = record.TextValue(value)
	case ok:
		cell[0] = record.Value{Kind: record.Null}
	case rec.Layout == nil && !bytes.Contains(rec.Payload, f.marked),
		f.literal.of(rec.Layout).Extract(rec.Payload, cell) != nil:
		cell[0] = record.Value{}
	}
}

// extractors holds an extractor of the same fields for each layout met.
type extractors struct {
	fields   []string
	maxDepth int

	byLayout   map[record.Layout]record.Extractor
	last       record.Extractor
	lastLayout record.Layout
}

func (e *extractors) of(layout record.Layout) record.Extractor {
	if e.last == nil || layout != e.lastLayout {
		e.last, e.lastLayout = e.find(layout), layout
	}
	return e.last
}

func (e *extractors) find(layout record.Layout) record.Extractor {
	x := e.byLayout[layout]
	if x != nil {
		return x
	}
	if layout == nil {
		x = json.NewExtractor(e.fields, e.maxDepth)
	} else {
		x = layout.NewExtractor(e.fields)
	}
	if e.byLayout == nil || len(e.byLayout) == maxLayouts {
		e.byLayout = make(map[record.Layout]record.Extractor)
	}
	e.byLayout[layout] = x
	return x
}

// Names lists the fields in a record's payload, for messages. See json.Names for its bounds.
func Names(rec *record.Record) []string {
	doc, err := rec.Bytes()
	if err != nil {
		return nil
	}
	return json.Names(doc)
}
