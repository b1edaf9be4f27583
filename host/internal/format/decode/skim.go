package decode

import (
	"bytes"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A skimmer finds the time in a JSON object by searching for the field's name, which is faster than parsing.
type skimmer struct {
	// name has its closing quote but not its opening one, since a search is fastest from a rare byte.
	name    []byte
	literal record.Extractor
	value   [1]record.Value
}

// newSkimmer returns nil unless only times are needed, and they come from a top-level field.
func newSkimmer(opts Options) *skimmer {
	if !opts.TimeOnly || len(opts.Fields) > 0 || opts.Time == "" || strings.ContainsAny(opts.Time, ".@") {
		return nil
	}
	return &skimmer{name: []byte(opts.Time + `"`), literal: json.NewExtractor([]string{json.ValueField}, 0)}
}

// skim adds a record that has only a time. It reports false if the object must be parsed to be sure of that time.
// With no escapes in it and the name only once, either that is the time field or the object has none.
func (d *Decoder) skim(object []byte) bool {
	s := d.skimmer
	before, rest, _ := bytes.Cut(object, s.name)
	if !bytes.HasSuffix(before, []byte(`"`)) || !bytes.HasPrefix(rest, []byte(":")) ||
		bytes.Contains(rest, s.name) || bytes.IndexByte(object, '\\') >= 0 {
		return false
	}
	end := bytes.IndexByte(rest, ',')
	if end < 0 {
		end = max(len(rest)-1, 1) // The last member ends at the closing brace.
	}
	if s.literal.Extract(rest[1:end], s.value[:]) != nil {
		return false
	}
	t, err := d.times.Parse(s.value[0])
	if err == nil {
		d.batch.Records = append(d.batch.Records, record.Record{Time: t})
	}
	return err == nil
}
