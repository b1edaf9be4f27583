package decode

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// Bounds on what one message may grow to, since every element repeats the fields that it inherits.
const (
	maxRecords = 1 << 18
	// The records may have maxGrowth times the message's bytes, but at most maxBuilt more than it has.
	maxGrowth = 1024
	maxBuilt  = 64 << 20
)

var (
	errTooMany  = fmt.Errorf("the message holds more than %d records; send fewer at a time", maxRecords)
	errTooLarge = errors.New(
		"the message's records are too large with the fields that each inherits; send fewer at a time")
	errNotObject = errors.New("not an object")

	byteOrderMark = []byte("\ufeff")
)

// A shaper is a Decoder's state for messages that are not simply one JSON object.
type shaper struct {
	builder
	mender mender
	each   record.Extractor
	array  [1]record.Value
	// What is left of the bounds for the message.
	records, bytes int
	toldDisplaced  bool
}

func hasTopicFields(meta record.Meta) bool {
	for i := range meta {
		if meta[i].Field {
			return true
		}
	}
	return false
}

func trimSpace(doc []byte) []byte { return bytes.Trim(doc, " \t\r\n") }

// strictDocument decodes a message that is not empty, if it is JSON.
func (d *Decoder) strictDocument(msg *record.Message, doc []byte) error {
	isObject := doc[0] == '{'
	if !isObject {
		doc = bytes.TrimPrefix(doc, byteOrderMark)
		isObject = bytes.HasPrefix(trimSpace(doc), []byte("{"))
	}
	if isObject && !hasTopicFields(msg.Meta) && d.opts.Each == "" {
		if d.skimmer != nil && d.skim(doc) {
			return nil
		}
		return d.add(msg, doc, nil, validated)
	}
	return d.reshape(msg, doc)
}

// reshape builds the records in a document. It keeps no part of doc.
func (d *Decoder) reshape(msg *record.Message, doc []byte) error {
	s := &d.shaper
	// This validates the document and its depth, so nothing below need check for faults.
	if err := s.each.Extract(doc, s.array[:]); err != nil {
		return err
	}
	s.records, s.bytes = maxRecords, len(doc)+maxGrowth*min(len(doc), maxBuilt/maxGrowth)+64<<10
	s.begin(msg.Meta)
	if doc = trimSpace(doc); !holdsRecords(doc, msg.Meta) {
		return d.object(msg, doc)
	}
	return json.Elements(doc, func(object []byte) error {
		if d.opts.Each != "" {
			if err := s.each.Extract(object, s.array[:]); err != nil {
				return err
			}
		}
		err := d.object(msg, object)
		if err == nil || errors.Is(err, errTooMany) || errors.Is(err, errTooLarge) {
			return err
		}
		d.rejectPart(msg, d.batch.Arena.Copy(object), nil, err)
		return nil
	})
}

// holdsRecords reports whether doc is an array of objects. On a tag's own topic, an empty array is a value.
func holdsRecords(doc []byte, meta record.Meta) bool {
	if doc[0] != '[' {
		return false
	}
	empty := true
	err := json.Elements(doc, func(element []byte) error {
		if empty = false; element[0] != '{' {
			return errNotObject
		}
		return nil
	})
	return err == nil && (!empty || !hasTopicFields(meta))
}

// object adds the record in doc, or those in the array that the shaper has just extracted from it.
func (d *Decoder) object(msg *record.Message, doc []byte) error {
	s := &d.shaper
	if s.records--; s.records < 0 {
		return errTooMany
	}
	s.outer = s.outer[:0]
	if d.opts.Each == "" {
		return d.addBuilt(msg, s.build(doc))
	}
	array := s.array[0]
	if array.Kind == record.Missing {
		return (&MissingError{"each", d.opts.Each}).explain(&record.Record{Payload: doc})
	}
	if array.Kind != record.JSON || array.Bytes[0] != '[' {
		return fmt.Errorf("each = %q names a field that is not an array", d.opts.Each)
	}
	s.inherit(doc, d.opts.Each)
	s.records++
	return json.Elements(array.Bytes, func(element []byte) error {
		if s.records--; s.records < 0 {
			return errTooMany
		}
		err := d.addBuilt(msg, s.build(element))
		if err == nil || errors.Is(err, errTooLarge) {
			return err
		}
		// It is rejected in an array of its own, so that a replay gives just this record.
		alone := slices.Concat(json.AppendString([]byte("{"), []byte(d.opts.Each)), []byte(":["), element, []byte("]}"))
		d.rejectPart(msg, d.batch.Arena.Copy(s.build(alone)), nil, err)
		return nil
	})
}

func (d *Decoder) addBuilt(msg *record.Message, object []byte) error {
	if d.shaper.bytes -= len(object); d.shaper.bytes < 0 {
		return errTooLarge
	}
	if s := &d.shaper; s.displaced != "" && !s.toldDisplaced {
		s.toldDisplaced = true
		d.opts.Log.Warn("a payload and its topic give one field different values, "+
			"so the payload's is kept under another name; to use that, rename the topic's level",
			"field", s.displaced, "kept_as", s.movedTo, "origin", msg.Origin.String())
	}
	return d.add(msg, d.batch.Arena.Copy(object), nil, validated)
}
