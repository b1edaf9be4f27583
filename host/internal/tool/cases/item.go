package cases

import (
	"bytes"
	"encoding/base64"
	stdjson "encoding/json"
	"errors"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// An item is a record that came, or that is expected.
type item struct {
	// text is JSON on one line, if isJSON.
	text   string
	isJSON bool
	// value is the same for records that are equal as JSON values.
	value string
	// line is where it is expected.
	line int
}

// newItem takes bytes that are not text for {"@base64": "..."}.
func newItem(payload []byte, line int) item {
	if !utf8.Valid(payload) {
		payload = []byte(`{"@base64":"` + base64.StdEncoding.EncodeToString(payload) + `"}`)
	}
	var compact bytes.Buffer
	if stdjson.Compact(&compact, payload) != nil {
		return item{text: string(payload), value: "text " + string(payload), line: line}
	}
	return item{text: compact.String(), isJSON: true, value: canonical(parse(compact.String())), line: line}
}

func (it item) String() string {
	if it.isJSON {
		return it.text
	}
	return "the text " + strconv.Quote(it.text)
}

// parse reads valid JSON, and leaves its numbers as they are written.
func parse(text string) (value any) {
	d := stdjson.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	_ = d.Decode(&value)
	return value
}

// canonical writes a parsed value with its members sorted and its numbers in one spelling.
func canonical(value any) string {
	var respell func(any) any
	respell = func(value any) any {
		switch v := value.(type) {
		case stdjson.Number:
			return stdjson.Number(canonicalNumber(string(v)))
		case []any:
			list := make([]any, len(v))
			for i := range v {
				list[i] = respell(v[i])
			}
			return list
		case map[string]any:
			members := make(map[string]any, len(v))
			for name := range v {
				members[name] = respell(v[name])
			}
			return members
		}
		return value
	}
	text, _ := stdjson.Marshal(respell(value)) // It came from JSON.
	return string(text)
}

// canonicalNumber works on the digits, so that no number is rounded.
func canonicalNumber(text string) string {
	text, negative := strings.CutPrefix(strings.ToLower(text), "-")
	mantissa, power, _ := strings.Cut(text, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	exponent := big.NewInt(int64(len(whole) - len(digits)))
	if written, ok := new(big.Int).SetString(power, 10); ok {
		exponent.Add(exponent, written)
	}
	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		return "0"
	} else if negative {
		digits = "-" + digits
	}
	return digits + "e" + exponent.String()
}

// items reads expected records: text that holds JSON values, or a list.
func (r *reader) items(path []string, value any) (items []item) {
	text, ok := value.(string)
	if !ok {
		for path, v := range elements(path, value) {
			items = append(items, newItem(r.payload(path, v), r.doc.Line(path)))
		}
		return items
	}
	d := stdjson.NewDecoder(strings.NewReader(text))
	for line, counted := 1, 0; ; {
		start := len(text) - len(strings.TrimLeft(text[d.InputOffset():], " \t\r\n"))
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		var raw stdjson.RawMessage
		if err := d.Decode(&raw); errors.Is(err, io.EOF) {
			return items
		} else if err != nil {
			problem := r.problem(path, "the expected record is not JSON: %v; write other records as a list of strings",
				err)
			problem.Line = r.doc.TextLine(path, line)
			r.problems = append(r.problems, problem)
			return items
		}
		items = append(items, newItem(raw, r.doc.TextLine(path, line)))
	}
}

// payload returns a string's own bytes, and any other value as JSON.
func (r *reader) payload(path []string, value any) []byte {
	if text, ok := value.(string); ok {
		return []byte(text)
	}
	return r.appendJSON(nil, path, value)
}

func (r *reader) appendJSON(dst []byte, path []string, value any) []byte {
	separate := func(opening byte) {
		if dst[len(dst)-1] != opening {
			dst = append(dst, ',')
		}
	}
	switch v := plain(value).(type) {
	case string:
		return json.AppendString(dst, []byte(v))
	case time.Time:
		return json.AppendString(dst, []byte(timeText(v)))
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case bool:
		return strconv.AppendBool(dst, v)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			r.fail(path, "JSON has no %v", v)
		}
		return json.AppendFloat(dst, v)
	case map[string]any:
		dst = append(dst, '{')
		for _, name := range r.doc.Keys(path, v) {
			separate('{')
			dst = r.appendJSON(append(json.AppendString(dst, []byte(name)), ':'), pipeline.Below(path, name), v[name])
		}
		return append(dst, '}')
	}
	dst = append(dst, '[')
	for path, v := range elements(path, value) {
		separate('[')
		dst = r.appendJSON(dst, path, v)
	}
	return append(dst, ']')
}
