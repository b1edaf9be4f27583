package abi

import (
	"bytes"
	"errors"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// merge reads the value of an emit whose members go into the causing record.
func (d *decoder) merge(emit *Emit) {
	d.scratch = d.appendJSON(d.scratch[:0], 0, d.room)
	switch {
	case d.err != nil:
	case d.cause.Record < 0:
		d.fail(errors.New("it merges into the payload of a timer, which has none"))
	case d.scratch[0] != '{':
		d.fail(errors.New("it merges a value that is not an object into a record"))
	case d.call.Records[d.cause.Record].Payload != nil:
		if d.merger == nil {
			d.merger = new(merger)
		}
		merged, err := d.merger.merge(d.call.Records[d.cause.Record].Record, d.scratch)
		if err != nil {
			*emit = Emit{Cause: d.cause, Time: record.NoTime}
			emit.Rejection = "the record is not JSON, so no field can be added: " + err.Error()
			d.spend(len(emit.Rejection))
			return
		}
		emit.Payload = d.keep(merged)
	}
}

// A merger adds members to records. It is quickest if they keep their names from one record to the next.
type merger struct {
	// names are those of the members last added, and finder looks for them in a record.
	names  []string
	finder record.Extractor
	found  []record.Value
	// shape is that of the object last added. Its values are not needed, so they all have the place 0.
	shape  json.Shape
	places []int

	converted, out []byte
}

// merge takes a valid object with no white space. Its result is valid until the next call.
func (m *merger) merge(rec *record.Record, added []byte) (_ []byte, err error) {
	doc := rec.Payload
	if rec.Layout != nil {
		if m.converted, err = rec.Layout.AppendJSON(recycle(m.converted), doc); err != nil {
			return nil, err
		}
		doc = m.converted
	}
	m.learn(added)
	if err := m.finder.Extract(doc, m.found); err != nil {
		return nil, err
	}
	doc = bytes.TrimSpace(doc)
	out := append(recycle(m.out), '{')
	replaces := slices.ContainsFunc(m.found, func(v record.Value) bool { return v.Kind != record.Missing })
	if doc[0] == '{' && !replaces {
		out = append(out, bytes.TrimSpace(doc[1:len(doc)-1])...)
	} else {
		_ = json.Fields(doc, func(name, raw []byte) error { // Extract has checked it.
			if !slices.Contains(m.names, string(name)) {
				out = append(append(json.AppendString(comma(out, 1), name), ':'), raw...)
			}
			return nil
		})
	}
	if len(added) > len("{}") {
		out = comma(out, 1)
	}
	m.out = append(out, added[1:]...)
	return m.out, nil
}

// learn makes the finder look for the members of an object.
func (m *merger) learn(added []byte) {
	if m.shape.Match(added, make([][]byte, 1), m.places) {
		return
	}
	m.places, m.names = make([]int, m.shape.Learn(added)), nil
	_ = json.Members(added, func(name, _ []byte) error { // It is valid.
		m.names = append(m.names, string(name))
		return nil
	})
	m.finder, m.found = json.NewExtractor(m.names, 0), make([]record.Value, len(m.names))
}
