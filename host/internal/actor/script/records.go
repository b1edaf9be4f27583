package script

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/script/quickjs"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// maxPartial bounds the fields of a partial record.
const maxPartial = 64

// Completing a partial record costs about as much as completionCost whole ones. When that has been needed so often that
// maxDebt has run up, the next wholeRun records are whole from the start.
const (
	completionCost = 16
	maxDebt        = 4 * completionCost
	wholeRun       = 4096
)

// A recordReader makes records into objects. It learns which fields the script reads, and decodes only those for as
// long as that pays. The script cannot tell: see "Records" in prelude.js.
type recordReader struct {
	in *instance
	// fields are those of a partial record, and keys are their names in the interpreter.
	fields []string
	keys   []quickjs.Key
	place  quickjs.Key
	reader *decode.Reader
	row    []record.Value

	debt, wholeLeft int
	// untouched says that the script cannot have changed the record that it is handling.
	untouched bool
}

func (r *recordReader) start(in *instance) {
	r.in, r.place, r.reader = in, in.js.NewKey(in.place), decode.NewReader(nil, 0)
	for _, name := range in.source.fields() {
		r.learn(name)
	}
}

// learn adds a field to partial records, unless its name would mean something else to the reader or to JavaScript.
func (r *recordReader) learn(name string) {
	if len(r.fields) == maxPartial || name == "" || name[0] == '@' || strings.Contains(name, ".") ||
		slices.Contains(r.fields, name) {
		return
	}
	js := r.in.js
	inherited, _ := js.Get(r.in.objectPrototype, name)
	if js.Free(inherited); inherited != quickjs.Undefined {
		return
	}
	r.fields, r.keys = append(r.fields, name), append(r.keys, js.NewKey(js.NewString([]byte(name))))
	r.reader, r.row = decode.NewReader(r.fields, 0), make([]record.Value, len(r.fields))
	r.debt -= completionCost // This completion will not be needed again.
}

// read makes the batch's record i.
func (r *recordReader) read(i int) (object quickjs.Value, partial bool, err error) {
	if r.debt = max(r.debt-1, 0); r.debt > maxDebt {
		r.debt, r.wholeLeft = maxDebt, wholeRun
	}
	rec, js := r.in.call.Records[i].Record, r.in.js
	if r.untouched = false; r.wholeLeft > 0 || r.reader.Read(rec, r.row) != nil {
		if r.wholeLeft > 0 {
			r.debt, r.wholeLeft = maxDebt, r.wholeLeft-1
		}
		object, err = r.whole(rec)
		return object, false, err
	}
	object, r.untouched = js.NewObjectOf(r.in.partialPrototype), true
	js.DefineKey(object, r.place, quickjs.Int(i))
	for j, v := range r.row {
		js.DefineKey(object, r.keys[j], r.field(v))
		r.untouched = r.untouched && v.Kind != record.JSON
	}
	return object, true, nil
}

// complete returns all the fields of a record that was read in part.
func (r *recordReader) complete(i int) (quickjs.Value, error) {
	r.debt += completionCost
	r.untouched = r.untouched && i != r.in.cause.Record
	return r.whole(r.in.call.Records[i].Record)
}

// whole makes a record with all its fields. A payload that is not an object is the field "value".
func (r *recordReader) whole(rec *record.Record) (quickjs.Value, error) {
	payload, err := rec.Bytes()
	if err != nil {
		return quickjs.Undefined, fmt.Errorf("the record cannot be written as JSON: %w", err)
	}
	js := r.in.js
	object := js.NewObject()
	if len(payload) == 0 {
		return object, nil
	}
	err = json.Fields(payload, func(name, raw []byte) error {
		v, err := json.ParseValue(raw)
		if err == nil {
			js.Define(object, name, r.field(v))
		}
		return err
	})
	if err != nil { // The format is raw.
		js.Free(object)
		object = js.NewObject()
		js.Define(object, []byte(json.ValueField), js.NewString(payload))
	}
	return object, nil
}

func (r *recordReader) field(v record.Value) quickjs.Value {
	if v.Kind == record.Text && abi.IsFailedReading(v.Bytes) {
		return quickjs.Null
	}
	return r.in.value(v)
}

// gives reports whether rec, as a script gets it, would be emitted as the text.
func (r *recordReader) gives(rec *record.Record, text []byte) bool {
	if hasMoreFields(rec, text) {
		return false
	}
	object, err := r.whole(rec)
	defer r.in.js.Free(object)
	var own []byte
	if err == nil {
		own, err = r.in.appendJSON(nil, object, "")
	}
	return err == nil && bytes.Equal(own, text)
}

// hasMoreFields is a quick test for the commonest change to a record.
func hasMoreFields(rec *record.Record, text []byte) bool {
	payload, err := rec.Bytes()
	if err != nil {
		return false
	}
	more := 0
	_ = json.Members(text, func(_, _ []byte) error { more++; return nil })
	return json.Fields(payload, func(_, _ []byte) error { more--; return nil }) == nil && more > 0
}
