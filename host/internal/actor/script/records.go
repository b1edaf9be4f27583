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

	// partial is a partial record, and proxy is how the script gets it. They serve one record after another, until
	// they are spent: the script has kept the proxy, or completed the record, or read a new field.
	partial, proxy quickjs.Value
	spent          bool

	// current is the record that is being handled, and untouched says that the script cannot have changed it.
	current   quickjs.Value
	untouched bool
	// size is how many fields it had, once it is whole.
	size int
}

func (r *recordReader) start(in *instance) {
	r.in, r.place, r.reader = in, in.js.NewKey(in.place), decode.NewReader(nil, 0)
	r.proxy, r.current, r.spent = quickjs.Undefined, quickjs.Undefined, true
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
	r.spent = true
	r.debt -= completionCost // This completion will not be needed again.
}

// read makes the batch's record i, which is current until release.
func (r *recordReader) read(i int) (_ quickjs.Value, err error) {
	if r.wholeLeft > 0 {
		r.wholeLeft--
	} else if r.debt = max(r.debt-1, 0); r.debt > maxDebt {
		r.debt, r.wholeLeft = maxDebt, wholeRun
	}
	rec, js := r.in.call.Records[i].Record, r.in.js
	if r.untouched = r.wholeLeft == 0 && r.reader.Read(rec, r.row) == nil; !r.untouched {
		r.current, err = r.whole(rec)
		r.size = js.Size(r.current)
		return r.current, err
	}
	if r.spent {
		r.renew()
	}
	js.Poke(r.partial, 0, quickjs.Int(i))
	for j := range r.row {
		js.Poke(r.partial, 1+j, r.field(r.row[j]))
		r.untouched = r.untouched && r.row[j].Kind != record.JSON
	}
	r.current = js.Keep(r.proxy)
	return r.current, nil
}

func (r *recordReader) renew() {
	js := r.in.js
	js.Free(r.proxy)
	r.partial, r.spent = js.NewObjectOf(r.in.partialPrototype), false
	js.DefineKey(r.partial, r.place, quickjs.Undefined)
	for _, key := range r.keys {
		js.DefineKey(r.partial, key, quickjs.Undefined)
	}
	r.proxy = js.NewProxy(r.partial, r.in.asWhole)
	js.Free(r.partial) // The proxy keeps it.
}

func (r *recordReader) release() {
	r.in.js.Free(r.current)
	r.spent = r.spent || r.current == r.proxy && r.in.js.Shared(r.proxy)
	r.current = quickjs.Undefined
}

// complete returns all the fields of a record that was read in part.
func (r *recordReader) complete(i int) (quickjs.Value, error) {
	r.debt += completionCost
	object, err := r.whole(r.in.call.Records[i].Record)
	if i == r.in.cause.Record {
		r.untouched, r.spent, r.size = false, true, r.in.js.Size(object)
	}
	return object, err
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

// isAsRead reports whether the current record, which gives this text, is as the script got it.
func (r *recordReader) isAsRead(text []byte) bool {
	if r.in.js.Size(r.current) > r.size { // This is the commonest change, and the quickest to see.
		return false
	}
	object, err := r.whole(r.in.call.Records[r.in.cause.Record].Record)
	defer r.in.js.Free(object)
	var own []byte
	if err == nil {
		own, err = r.in.appendJSON(nil, object, "")
	}
	return err == nil && bytes.Equal(own, text)
}
