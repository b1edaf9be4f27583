package encode

import (
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A shaper applies the options fields and id_field. A nil one changes nothing.
type shaper struct {
	fields    []string
	idField   string
	extractor record.Extractor
	row       []record.Value
	doc       []byte
}

func newShaper(o Options) *shaper {
	if len(o.Fields) == 0 && o.IDField == "" {
		return nil
	}
	s := &shaper{idField: o.IDField}
	for _, name := range o.Fields {
		if !slices.Contains(s.fields, name) {
			s.fields = append(s.fields, name)
		}
	}
	if len(s.fields) > 0 {
		s.extractor, s.row = json.NewExtractor(s.fields, o.Format.MaxDepth), make([]record.Value, len(s.fields))
	}
	return s
}

// shape returns a document that is valid until the next call.
func (s *shaper) shape(payload, id []byte) ([]byte, error) {
	if s == nil || len(payload) == 0 {
		return payload, nil
	}
	s.doc = append(s.doc[:0], '{')
	keep := s.keepAll
	if s.extractor != nil {
		keep = s.keepFields
	}
	if err := keep(payload); err != nil {
		return nil, format.Unfit(fmt.Errorf("fields and id_field need a record that is JSON: %w", err))
	}
	if s.idField != "" {
		s.doc = json.AppendString(s.appendName([]byte(s.idField)), id)
	}
	s.doc = append(s.doc, '}')
	return s.doc, nil
}

func (s *shaper) keepFields(payload []byte) error {
	if err := s.extractor.Extract(payload, s.row); err != nil {
		return err
	}
	for i, v := range s.row {
		if v.Kind != record.Missing && s.fields[i] != s.idField {
			s.doc = json.AppendValue(s.appendName([]byte(s.fields[i])), v)
		}
	}
	return nil
}

func (s *shaper) keepAll(payload []byte) error {
	return json.Fields(payload, func(name, raw []byte) (err error) {
		if string(name) != s.idField {
			s.doc, err = json.AppendCompact(s.appendName(name), raw)
		}
		return err
	})
}

func (s *shaper) appendName(name []byte) []byte {
	if len(s.doc) > 1 {
		s.doc = append(s.doc, ',')
	}
	return append(json.AppendString(s.doc, name), ':')
}
