package influxdb

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
	"github.com/brume-edge/brume/host/internal/format/json"
)

const (
	keyTag = "key"
	// InfluxDB keeps timeName for a point's own time. A field of that name that says something else becomes otherTime.
	timeName, otherTime = "time", "time_"
	// maxNesting is how deep objects become dotted names. Deeper ones are stored as JSON text.
	maxNesting = 8
	// maxExact is the largest whole number up to which a float holds them all.
	maxExact = 1 << 53
)

// A point is a line of line protocol, but for its time.
type point struct{ series, fields []byte }

func (p point) append(dst []byte, time int64) []byte {
	dst = append(append(append(dst, p.series...), ' '), p.fields...)
	return append(strconv.AppendInt(append(dst, ' '), time, 10), '\n')
}

type tag struct {
	name string
	// prefix is ",name=".
	prefix []byte
	// value is the present record's, and is empty if it has none.
	value []byte
	// missed says that the log has named it as missing.
	missed bool
}

// A pointWriter turns records into points.
type pointWriter struct {
	log         *slog.Logger
	shaper      *encode.Encoder
	measurement *connector.Template
	// tags are sorted by name, as InfluxDB prefers.
	tags     []tag
	integers []string

	// These are used again for each record.
	last point
	name []byte
}

func newPointWriter(o *connector.Options, env connector.Env) (_ *pointWriter, err error) {
	w := &pointWriter{log: env.Log, integers: o.Texts("integers")}
	if w.measurement, err = connector.NewTemplate(cmp.Or(o.Text("measurement"), env.Node), nil); err == nil {
		_, err = appendMeasurement(nil, []byte(w.measurement.Outline("x")))
	}
	if err != nil {
		o.Fail("measurement", "%w", err)
	}
	names := slices.Compact(slices.Sorted(slices.Values(o.Texts("tags"))))
	for _, name := range names {
		prefix, err := appendName([]byte{','}, []byte(name), inKey)
		if err != nil {
			o.Fail("tags", "%w", err)
		} else if name == timeName || name == "_field" || name == "_measurement" {
			o.Fail("tags", "InfluxDB keeps the name %q for itself; rename the field", name)
		}
		w.tags = append(w.tags, tag{name: name, prefix: append(prefix, '='), missed: name == keyTag})
	}
	if format := env.Format.Name; format != "" && format != record.FormatJSON {
		return nil, fmt.Errorf("InfluxDB takes line protocol, not %s; remove format", format)
	}
	if len(env.Fields) > 0 {
		env.Fields = slices.Concat(env.Fields, names)
	}
	w.shaper, err = encode.New(env.Encoding(""))
	return w, err
}

// point returns a record's point, which is valid until the next call. An error is the record's fault.
func (w *pointWriter) point(ctx context.Context, rec *stream.Outgoing, id []byte) (point, error) {
	doc, err := w.shaper.Message(ctx, nil, rec.Payload, id)
	if err != nil {
		return point{}, err
	}
	for i := range w.tags {
		w.tags[i].value = w.tags[i].value[:0]
	}
	w.last.fields, w.name = w.last.fields[:0], w.name[:0]
	err = json.Fields(doc, func(name, raw []byte) error { return w.addMember(name, raw, rec.Time, 1) })
	switch {
	case errors.As(err, new(*json.SyntaxError)):
		return point{}, fmt.Errorf("a point needs a record that is JSON: %w", err)
	case err != nil:
		return point{}, err
	case len(w.last.fields) == 0:
		return point{}, errors.New("a point needs a field that is neither a tag nor null, and the record has none")
	}
	err = w.writeSeries(rec)
	return w.last, err
}

// addMember adds a member of an object whose dotted name, if it is nested, is in w.name.
func (w *pointWriter) addMember(name, raw []byte, at int64, depth int) error {
	outer := len(w.name)
	defer func() { w.name = w.name[:outer] }()
	w.name = append(w.name, name...)
	tagged := slices.IndexFunc(w.tags, func(t tag) bool { return t.name == string(w.name) })
	if tagged < 0 && depth < maxNesting && bytes.HasPrefix(raw, []byte("{")) {
		w.name = append(w.name, '.')
		return json.Members(raw, func(name, raw []byte) error { return w.addMember(name, raw, at, depth+1) })
	}
	switch v, err := json.ParseValue(raw); {
	case err != nil || v.Kind == record.Null:
		return err
	case tagged >= 0 && v.Kind == record.Text:
		w.tags[tagged].value = append(w.tags[tagged].value[:0], v.Bytes...)
	case tagged >= 0:
		w.tags[tagged].value = json.AppendValue(w.tags[tagged].value[:0], v)
	case string(w.name) != timeName:
		return w.addField(w.name, v)
	case !isTime(v, at):
		return w.addField([]byte(otherTime), v)
	}
	return nil
}

// isTime reports whether a value is a time, as RFC 3339 or as a count from 1970.
func isTime(v record.Value, nanos int64) bool {
	if v.Kind == record.Text {
		t, err := time.Parse(time.RFC3339Nano, string(v.Bytes))
		return err == nil && t.Equal(time.Unix(0, nanos))
	}
	return slices.ContainsFunc([]int64{1, 1e3, 1e6, 1e9}, func(unit int64) bool {
		return v.Kind == record.Int && nanos%unit == 0 && nanos/unit == v.Int() ||
			v.Kind == record.Float && math.Abs(v.Float()*float64(unit)-float64(nanos)) < 1e3
	})
}

func (w *pointWriter) addField(name []byte, v record.Value) (err error) {
	dst := w.last.fields
	if len(dst) > 0 {
		dst = append(dst, ',')
	}
	if dst, err = appendName(dst, name, inKey); err != nil {
		return err
	}
	dst = append(dst, '=')
	switch integer := slices.Contains(w.integers, string(name)); {
	case v.Kind == record.Int && (integer || v.Int() > maxExact || v.Int() < -maxExact):
		dst = append(strconv.AppendInt(dst, v.Int(), 10), 'i')
	case integer && v.Kind == record.Float && v.Float() == math.Trunc(v.Float()) && math.Abs(v.Float()) <= maxExact:
		dst = append(strconv.AppendInt(dst, int64(v.Float()), 10), 'i')
	case integer:
		return fmt.Errorf("the field %q is listed in integers, but is no whole number of 64 bits", name)
	case v.Kind == record.Text:
		dst = appendString(dst, v.Bytes)
	case v.Kind == record.JSON:
		dst = appendString(dst, json.AppendValue(nil, v))
	default:
		dst = json.AppendValue(dst, v)
	}
	w.last.fields = dst
	return nil
}

func (w *pointWriter) writeSeries(rec *stream.Outgoing) (err error) {
	if w.name, err = w.measurement.Append(w.name[:0], rec); err != nil {
		return fmt.Errorf("measurement: %w", err)
	}
	dst, err := appendMeasurement(w.last.series[:0], w.name)
	for i := 0; i < len(w.tags) && err == nil; i++ {
		if value := w.valueOf(&w.tags[i], rec); len(value) > 0 { // Line protocol has no empty tags.
			dst, err = appendName(append(dst, w.tags[i].prefix...), value, inKey)
		}
	}
	w.last.series = dst
	return err
}

func (w *pointWriter) valueOf(t *tag, rec *stream.Outgoing) []byte {
	if len(t.value) > 0 {
		return t.value
	}
	if t.name == keyTag {
		return bytes.ToValidUTF8(rec.Key, []byte("\uFFFD"))
	}
	// A named topic level is a field too, though it is not in the payload.
	for _, h := range rec.Meta {
		if h.Field && h.Name == t.name {
			return h.Value
		}
	}
	if !t.missed {
		t.missed = true
		w.log.Warn("a record has no value for a tag, and is written without it",
			"tag", t.name, "fields", suggest.List(json.Names(rec.Payload)))
	}
	return nil
}

// The characters that need a backslash in a measurement, and in a tag or a field's name.
const inMeasurement, inKey = ", ", ", ="

func appendMeasurement(dst, name []byte) ([]byte, error) {
	if bytes.HasPrefix(name, []byte("#")) {
		return dst, fmt.Errorf("line protocol takes the measurement %.100q for a comment; start it otherwise", name)
	}
	return appendName(dst, name, inMeasurement)
}

// appendName appends a name or a tag's value. Line protocol has no way to write a control character there, so a line
// break becomes the two characters \n, and so on.
func appendName(dst, name []byte, special string) ([]byte, error) {
	if len(name) == 0 {
		return dst, errors.New("line protocol has no way to write an empty name")
	}
	for i, c := range name {
		switch {
		case c > '=' && c != '\\':
			dst = append(dst, c)
		case c < ' ':
			dst = append(dst, strings.Trim(strconv.QuoteRune(rune(c)), "'")...)
		case c == '\\' && (i+1 == len(name) || strings.IndexByte(inKey+`"`, name[i+1]) >= 0):
			return dst, fmt.Errorf("line protocol has no way to write %.100q as a name or a tag, since a backslash "+
				`ends it or comes before one of , = " and space; remove that backslash`, name)
		case strings.IndexByte(special, c) >= 0:
			dst = append(dst, '\\', c)
		default:
			dst = append(dst, c)
		}
	}
	return dst, nil
}

func appendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
