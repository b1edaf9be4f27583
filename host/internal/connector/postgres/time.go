package postgres

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// timeText matches RFC 3339, and has the offset, if there is one, as a group.
var timeText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d(?::?\d\d)?)?$`)
})

// isTime reports whether a value is surely a time. A number, or text with no offset, is so only if it is the event
// time.
func isTime(raw []byte, eventTime int64) bool {
	const year2000 = 946684800e9 // Below it, a count is as likely.
	ns, err := record.ParseTime(unquoted(raw))
	if err != nil || isNumber(raw) {
		return err == nil && ns == eventTime && ns > year2000
	}
	match := timeText().FindSubmatch(unquoted(raw))
	return match != nil && (len(match[1]) > 0 || ns == eventTime)
}

// A timeField is where an input finds event times in a format or zone of its own, which the server would misread.
type timeField struct {
	name   string
	parser *record.TimeParser
}

func timeFields(inputs []*pipeline.Input) (fields []timeField) {
	for _, in := range inputs {
		if in.Time == "" || in.MoreTime != nil || in.TimeFormat == "" && in.TimeZone == nil {
			continue
		}
		if parser, err := record.NewTimeParser(in.TimeFormat, in.TimeZone); err == nil { // The input reports an error.
			fields = append(fields, timeField{in.Time, parser})
		}
	}
	return fields
}

// holds reports whether a value gave the event time. As clocks go back, an input may choose the later of two hours.
func (f timeField) holds(raw []byte, eventTime int64) bool {
	value, _ := json.ParseValue(raw) // It is valid.
	ns, local, err := f.parser.Read(value)
	return err == nil && (ns == eventTime || local && ns+int64(time.Hour) == eventTime)
}

func (r *row) isTimeField(name string, raw []byte) bool {
	return slices.ContainsFunc(r.timeFields, func(f timeField) bool { return f.name == name && f.holds(raw, r.time) })
}

// respellTimes puts the event time in place of the fields that gave it, if their columns are timestamps.
func (r *row) respellTimes() {
	for _, f := range r.timeFields {
		c := cmp.Or(r.table.byName[f.name], r.table.byName[strings.ToLower(f.name)])
		if c != nil && c.kind.isTimestamp() && r.values[c.index] != nil && f.holds(r.values[c.index], r.time) {
			r.values[c.index] = quotedTime(r.time)
		}
	}
}

func quotedTime(ns int64) []byte { return append(record.AppendTime([]byte{'"'}, ns), '"') }
