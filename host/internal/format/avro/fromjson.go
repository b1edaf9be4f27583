package avro

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// A FitError says that a record does not fit a schema, so that no retry will help.
type FitError struct {
	// Field is the dotted name of the field at fault, or empty for the whole record.
	Field, Problem string
}

func (e *FitError) Error() string {
	if e.Field == "" {
		return "the record does not fit the Avro schema: it " + e.Problem
	}
	return fmt.Sprintf("the record does not fit the Avro schema: field %.200q %s", e.Field, e.Problem)
}

// within puts an error inside the named field.
func within(name string, err error) error {
	if fit, ok := errors.AsType[*FitError](err); ok && fit.Field != "" {
		fit.Field = name + "." + fit.Field
	} else if ok {
		fit.Field = name
	}
	return err
}

func mismatch(n *node, raw []byte) error {
	return &FitError{Problem: fmt.Sprintf("is %.40s, but must be %s", raw, n.name)}
}

// maxScans bounds how often a document's bytes are scanned on average, since
// every level of nesting, and every branch tried in a union, scans them again.
const maxScans = 512

var errTooComplex = errors.New("is nested too deep, or has too many unions within unions")

// An encoder turns JSON into data. It serves one goroutine.
type encoder struct {
	out []byte
	// members is a stack of the JSON of each open record's fields.
	members [][]byte
	depth   int
	budget  int64
}

// append appends doc as a datum. It fails only with a FitError.
func (e *encoder) append(dst []byte, s *Schema, doc []byte) ([]byte, error) {
	e.out, e.members, e.depth, e.budget = dst, e.members[:0], s.maxDepth, maxScans*int64(len(doc))
	doc = bytes.Trim(doc, " \t\r\n")
	if len(doc) == 0 {
		return dst, &FitError{Problem: "is empty"}
	}
	err := e.value(s.root, doc)
	if err == nil {
		return e.out, nil
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = &FitError{Problem: "is " + err.Error()}
	} else if _, ok := errors.AsType[*FitError](err); !ok {
		err = &FitError{Problem: err.Error()}
	}
	return dst, err
}

func (e *encoder) long(n int64) { e.out = binary.AppendVarint(e.out, n) }

func (e *encoder) blob(b []byte) {
	e.long(int64(len(b)))
	e.out = append(e.out, b...)
}

func (e *encoder) value(n *node, raw []byte) error {
	switch {
	case n.kind == kindUnion:
		return e.union(n, raw)
	case !n.admits(raw[0]):
		return mismatch(n, raw)
	case n.kind == kindRecord || n.kind == kindMap || n.kind == kindArray:
		return e.nested(n, raw)
	}
	v, err := json.ParseValue(raw)
	if err != nil {
		return err
	}
	if n.logical.kind == decimal {
		digits, err := n.logical.decimalBytes(raw, n.size)
		if err != nil {
			return &FitError{Problem: err.Error()}
		}
		e.binary(n, digits)
	} else if !e.scalar(n, v, raw) {
		return mismatch(n, raw)
	}
	return nil
}

// admits reports whether JSON that starts with c can be of this type.
func (n *node) admits(c byte) bool {
	switch c {
	case 'n':
		return n.kind == kindNull
	case 't', 'f':
		return n.kind == kindBoolean
	case '{':
		return n.kind == kindRecord || n.kind == kindMap
	case '[':
		return n.kind == kindArray
	case '"':
		return n.logical.kind != decimal && (n.logical.kind != plain || n.kind >= kindEnum && n.kind <= kindFixed)
	}
	return n.logical.kind == decimal || n.kind >= kindInt && n.kind <= kindFloat
}

func (e *encoder) scalar(n *node, v record.Value, raw []byte) (fits bool) {
	switch n.kind {
	case kindBoolean:
		e.out = append(e.out, byte(v.Bits))
	case kindInt, kindLong:
		number, ok := integer(n, v)
		e.long(number)
		return ok && (n.kind == kindLong || number == int64(int32(number)))
	case kindFloat:
		f, err := strconv.ParseFloat(string(raw), 32)
		e.out = binary.LittleEndian.AppendUint32(e.out, math.Float32bits(float32(f)))
		return err == nil
	case kindDouble:
		f, err := strconv.ParseFloat(string(raw), 64)
		e.out = binary.LittleEndian.AppendUint64(e.out, math.Float64bits(f))
		return err == nil
	case kindEnum:
		i, ok := n.index[string(v.Bytes)]
		e.long(int64(i))
		return ok
	case kindString:
		e.blob(v.Bytes)
	case kindBytes, kindFixed:
		decoded, err := base64.StdEncoding.AppendDecode(nil, v.Bytes)
		if n.logical.kind == uuid {
			decoded, err = parseUUID(v.Bytes)
		}
		e.binary(n, decoded)
		return err == nil && (n.kind == kindBytes || len(decoded) == n.size)
	default:
	}
	return true
}

func (e *encoder) binary(n *node, b []byte) {
	if n.kind == kindFixed {
		e.out = append(e.out, b...)
	} else {
		e.blob(b)
	}
}

func integer(n *node, v record.Value) (int64, bool) {
	switch v.Kind {
	case record.Text:
		return n.logical.parseTime(v.Bytes)
	case record.Float:
		f := v.Float()
		return int64(f), f == math.Trunc(f) && math.Abs(f) < 1<<53
	default:
		return v.Int(), v.Kind == record.Int
	}
}

// union takes the first branch that fits. If none does, it reports the first that came close.
func (e *encoder) union(n *node, raw []byte) (first error) {
	out, members := len(e.out), len(e.members)
	for _, i := range n.trials {
		if !n.branches[i].admits(raw[0]) {
			continue
		}
		e.long(int64(i))
		err := e.value(n.branches[i], raw)
		if err == nil || errors.Is(err, errTooComplex) {
			return err
		}
		if first == nil {
			first = err
		}
		e.out, e.members = e.out[:out], e.members[:members]
	}
	if first == nil {
		return mismatch(n, raw)
	}
	return first
}

func (e *encoder) nested(n *node, raw []byte) error {
	if e.budget -= int64(len(raw)); e.depth == 0 || e.budget < 0 {
		return errTooComplex
	}
	e.depth--
	defer func() { e.depth++ }()
	if n.kind == kindRecord {
		return e.record(n, raw)
	}
	start, count := len(e.out), 0
	var err error
	if n.kind == kindMap {
		err = json.Members(raw, func(name, item []byte) error {
			count++
			e.blob(name)
			if err := e.value(n.items, item); err != nil {
				return within(string(name), err)
			}
			return nil
		})
	} else {
		err = json.Elements(raw, func(item []byte) error {
			count++
			if err := e.value(n.items, item); err != nil {
				return within(strconv.Itoa(count-1), err)
			}
			return nil
		})
	}
	if count > 0 {
		var buf [binary.MaxVarintLen64]byte
		e.out = slices.Insert(e.out, start, binary.AppendVarint(buf[:0], int64(count))...)
	}
	e.long(0)
	return err
}

func (e *encoder) record(n *node, raw []byte) error {
	base, next := len(e.members), 0
	e.members = append(e.members, make([][]byte, len(n.fields))...)
	err := json.Members(raw, func(name, member []byte) error {
		// Members mostly come in the schema's order.
		if next == len(n.fields) || n.fields[next].name != string(name) {
			var known bool
			if next, known = n.index[string(name)]; !known {
				return unknownField(n, string(name))
			}
		}
		e.members[base+next] = member
		next++
		return nil
	})
	if err != nil {
		return err
	}
	for i := range n.fields {
		if err := e.field(&n.fields[i], e.members[base+i]); err != nil {
			return within(n.fields[i].name, err)
		}
	}
	e.members = e.members[:base]
	return nil
}

func unknownField(n *node, name string) error {
	names := make([]string, len(n.fields))
	for i := range n.fields {
		names[i] = n.fields[i].name
	}
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return &FitError{
			name, fmt.Sprintf("is not in the schema, which has %q; rename it, or leave it out with fields = [...]",
				nearest),
		}
	}
	return &FitError{name, "is not in the schema; add it there, or leave it out with fields = [...]"}
}

var null = []byte("null")

func (e *encoder) field(f *field, raw []byte) error {
	switch {
	case raw != nil:
		return e.value(f.node, raw)
	case f.fallback != nil:
		encoded, err := f.fallback()
		if err != nil {
			return &FitError{Problem: "is missing, and its default is unusable: " + err.Error()}
		}
		e.out = append(e.out, encoded...)
	case e.value(f.node, null) != nil:
		return &FitError{Problem: "is missing, and has no default"}
	}
	return nil
}
