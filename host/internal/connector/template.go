package connector

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A Template builds a topic, key or header for each record. It serves one goroutine.
//
//	{name}     a field of the JSON payload; {key} is the record's key if there is no such field
//	{@name}    metadata
//	${! ... }  a Bloblang expression
//	{{ and }}  a brace
type Template struct {
	parts  []part
	tail   string
	escape Escape

	extractor record.Extractor
	row       []record.Value
	number    []byte
}

// An Escape appends substituted text in a form that is safe where it is going.
// The source is what the template has between the braces, such as "@mqtt_topic".
type Escape func(dst, text []byte, source string) []byte

// ErrNoValue is in the error for a field or metadata that is missing or null.
var ErrNoValue = errors.New("has no value in this record")

// A part is literal text and the substitution that follows it.
type part struct {
	before, source string
	expression     *service.InterpolatedString
	compute        Computed
	// column is a field's place in the row, or -1.
	column int
}

// A Computed appends a value that a component works out from a record.
type Computed func(dst []byte, rec *stream.Outgoing) []byte

// NewTemplate parses text. With a nil escape, text is substituted as it is.
func NewTemplate(text string, escape Escape) (*Template, error) {
	return NewTemplateWith(text, escape, nil)
}

// NewTemplateWith is NewTemplate with names that stand for computed values, and not for fields.
func NewTemplateWith(text string, escape Escape, computed map[string]Computed) (*Template, error) {
	t := &Template{escape: escape}
	var fields []string
	for text != "" {
		var p part
		var err error
		switch {
		case strings.HasPrefix(text, "{{"), strings.HasPrefix(text, "}}"):
			t.tail, text = t.tail+text[:1], text[2:]
			continue
		case strings.HasPrefix(text, "${!"):
			p, text, err = cutExpression(text)
		case text[0] == '{':
			p, text, err = cutName(text)
		case text[0] == '}':
			err = errors.New(`a "}" closes nothing; write "}}" for the brace itself`)
		default:
			t.tail, text = t.tail+text[:1], text[1:]
			continue
		}
		if err != nil {
			return nil, err
		}
		p.before, p.column, t.tail = t.tail, -1, ""
		if p.compute = computed[p.source]; p.expression == nil && p.compute == nil && p.source[0] != '@' {
			if !slices.Contains(fields, p.source) {
				fields = append(fields, p.source)
			}
			p.column = slices.Index(fields, p.source)
		}
		t.parts = append(t.parts, p)
	}
	if len(fields) > 0 {
		t.extractor, t.row = json.NewExtractor(fields, record.DefaultMaxDepth), make([]record.Value, len(fields))
	}
	return t, nil
}

func cutName(text string) (part, string, error) {
	name, rest, closed := strings.Cut(text[1:], "}")
	if !closed || strings.Contains(name, "{") {
		return part{}, "", errors.New(`a "{" is never closed; write "{{" for the brace itself`)
	}
	if name == "" || name == "@" {
		return part{}, "", fmt.Errorf(`"{%s}" names nothing; write {field} or {@metadata}`, name)
	}
	return part{source: name}, rest, nil
}

// cutExpression lets Bloblang say which brace ends the expression, since it may hold others.
func cutExpression(text string) (part, string, error) {
	err := errors.New(`"${!" is never closed`)
	for end := range len(text) {
		if text[end] != '}' {
			continue
		}
		var expression *service.InterpolatedString
		if expression, err = service.NewInterpolatedString(text[:end+1]); err == nil {
			return part{source: strings.TrimSpace(text[3:end]), expression: expression}, text[end+1:], nil
		}
	}
	return part{}, "", err
}

// Constant returns the text of a template that is the same for every record.
func (t *Template) Constant() (text string, ok bool) {
	if len(t.parts) > 0 {
		return "", false
	}
	return t.tail, true
}

// Outline returns the literal text, with standIn for each substitution, so that it can be checked at start-up.
func (t *Template) Outline(standIn string) string {
	var b strings.Builder
	for _, p := range t.parts {
		b.WriteString(p.before + standIn)
	}
	return b.String() + t.tail
}

// Append appends the text for rec. An error is the record's fault, so trying again does not cure it.
func (t *Template) Append(dst []byte, rec *stream.Outgoing) ([]byte, error) {
	var unreadable error
	if t.extractor != nil {
		if rec.Payload == nil {
			clear(t.row)
		} else if unreadable = t.extractor.Extract(rec.Payload, t.row); unreadable != nil {
			clear(t.row)
		}
	}
	for i := range t.parts {
		p := &t.parts[i]
		text, err := t.value(p, rec)
		if err != nil {
			if p.column >= 0 && unreadable != nil {
				err = fmt.Errorf("%w: %w", err, unreadable)
			}
			return dst, err
		}
		if dst = append(dst, p.before...); t.escape != nil {
			dst = t.escape(dst, text, p.source)
		} else {
			dst = append(dst, text...)
		}
	}
	return append(dst, t.tail...), nil
}

func (t *Template) value(p *part, rec *stream.Outgoing) ([]byte, error) {
	if p.expression != nil {
		return p.evaluate(rec)
	}
	if p.compute != nil {
		t.number = p.compute(t.number[:0], rec)
		return t.number, nil
	}
	if p.column < 0 {
		if text, _ := rec.Meta.Get(p.source[1:]); text != nil {
			return text, nil
		}
		return nil, fmt.Errorf("{%s} %w", p.source, ErrNoValue)
	}
	switch v := t.row[p.column]; v.Kind {
	case record.Text, record.JSON, record.Float:
		return v.Bytes, nil
	case record.Bool:
		t.number = strconv.AppendBool(t.number[:0], v.Bits != 0)
		return t.number, nil
	case record.Int:
		t.number = strconv.AppendInt(t.number[:0], v.Int(), 10)
		return t.number, nil
	}
	if p.source == "key" {
		return rec.Key, nil
	}
	// A named topic level is a field too, though it is not in the payload.
	for _, h := range rec.Meta {
		if h.Field && h.Name == p.source {
			return h.Value, nil
		}
	}
	return nil, fmt.Errorf("{%s} %w", p.source, ErrNoValue)
}

func (p *part) evaluate(rec *stream.Outgoing) ([]byte, error) {
	msg := service.NewMessage(rec.Payload)
	// Backwards, so that the first of a repeated name wins, as in Meta.Get.
	for _, h := range slices.Backward(rec.Meta) {
		msg.MetaSetMut(h.Name, string(h.Value))
	}
	ShowKeyAndTime(msg, rec.Key, rec.Time)
	text, err := p.expression.TryBytes(msg)
	if err != nil {
		return nil, fmt.Errorf("${! %s }: %w", p.source, err)
	}
	return text, nil
}
