package script

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/script/quickjs"
	"github.com/brume-edge/brume/host/internal/core/record"
)

var (
	listToken  = record.Value{Kind: abi.TokenList}
	tableToken = record.Value{Kind: abi.TokenTable}
	endToken   = record.Value{Kind: abi.TokenEnd}
)

const emptyTable = string(abi.TokenTable) + string(abi.TokenEnd)

var errTooDeep = fmt.Errorf("a value holds itself, or is nested more than %d deep", abi.MaxDepth)

// An unfitError is a part of a value that JSON cannot hold.
type unfitError struct{ path, what string }

func (e *unfitError) Error() string {
	return fmt.Sprintf("%s is %s, which JSON cannot hold; use a plain object, an array, a string or a number",
		e.path, e.what)
}

// below adds a step to the start of an unfitError's path.
func below(step string, err error) error {
	if unfit, ok := errors.AsType[*unfitError](err); ok {
		unfit.path = step + unfit.path
	}
	return err
}

// An encoder writes a JavaScript value in the encoding of sdk/abi.md. A BigInt is of the kind json, whatever its size,
// so that state comes back with the types that it had.
type encoder struct {
	*instance
	out   []byte
	limit int
	// forState refuses what would not come back as it is.
	forState bool
}

// encodeState returns bytes that are valid until the next value is encoded.
func (in *instance) encodeState(state quickjs.Value) ([]byte, error) {
	if clear(in.seen); in.seen == nil {
		in.seen = map[quickjs.Value]bool{}
	}
	encoded, err := in.encode(state, true)
	if errors.Is(err, errTooMuch) {
		err = fmt.Errorf("ctx.state passes the limit of %d MiB; remove what is no longer needed", abi.MaxValue>>20)
	}
	return encoded, below("ctx.state", err)
}

// appendJSON appends a result. Messages call it what.
func (in *instance) appendJSON(dst []byte, v quickjs.Value, what string) ([]byte, error) {
	encoded, err := in.encode(v, false)
	if err != nil {
		return dst, below(what, err)
	}
	return abi.AppendJSON(dst, encoded)
}

func (in *instance) encode(v quickjs.Value, forState bool) ([]byte, error) {
	e := encoder{instance: in, out: in.encoded[:0], limit: abi.MaxReply, forState: forState}
	if forState {
		e.limit = abi.MaxValue
	}
	in.encoded = nil // A getter may emit while this is being written.
	err := e.value(v, 0)
	if in.encoded = e.out; err == nil && len(e.out) > e.limit {
		err = errTooMuch
	}
	return e.out, err
}

func (e *encoder) token(token record.Value) { e.out = abi.AppendToken(e.out, token) }

func (e *encoder) value(v quickjs.Value, depth int) error {
	if len(e.out) > e.limit {
		return errTooMuch
	}
	switch v.Type() {
	case quickjs.Nothing:
		if v == quickjs.Null {
			e.token(record.Value{Kind: record.Null})
		} else {
			e.token(record.Value{})
		}
	case quickjs.Boolean:
		e.token(record.BoolValue(v == quickjs.True))
	case quickjs.Number:
		e.number(v.Float())
	case quickjs.BigInt:
		e.text = e.js.Append(e.text[:0], v)
		e.token(record.Value{Kind: record.JSON, Bytes: e.text})
	case quickjs.String:
		e.text = e.js.Append(e.text[:0], v)
		e.token(record.TextValue(e.text))
	case quickjs.Symbol:
		return &unfitError{what: "a symbol"}
	case quickjs.Object:
		return e.object(v, depth)
	}
	return nil
}

func (e *encoder) number(f float64) {
	size := math.Abs(f)
	if size <= maxSafe && f == math.Trunc(f) && (f != 0 || !math.Signbit(f) || !e.forState) {
		e.token(record.IntValue(int64(f)))
		return
	}
	// It may be a measurement, or a count that arithmetic has rounded. Only the script's author can tell.
	if size > maxSafe && size <= 1<<64 && !e.warnedOfRounding.Swap(true) {
		e.log.Write(levelWarn, fmt.Sprintf("%s has made the Number %.0f, whose last digits may have been rounded; "+
			"to count exactly past 2^53, use BigInt", e.source.name, f))
	}
	e.token(record.FloatValue(f))
}

func (e *encoder) object(v quickjs.Value, depth int) error {
	if depth >= abi.MaxDepth {
		return errTooDeep
	}
	class := e.js.Class(v)
	if e.forState && !e.careful {
		e.entangled = e.entangled || e.seen[v] || !e.js.Extensible(v)
		e.seen[v] = true
	}
	switch class {
	case quickjs.ClassArray:
		return e.array(v, depth)
	case quickjs.ClassDate:
		return e.date(v)
	case quickjs.ClassObject, quickjs.ClassProxy:
		prototype, err := e.js.Prototype(v)
		switch {
		case err != nil:
			return err
		case prototype == e.objectPrototype || prototype == quickjs.Null:
			return e.table(v, depth)
		case !e.forState:
			return e.classInstance(v, depth)
		}
	}
	name, err := e.js.Call(e.classOf, quickjs.Undefined, v)
	if err != nil {
		return err
	}
	defer e.js.Free(name)
	return &unfitError{what: "of the type " + e.js.String(name)}
}

func (e *encoder) array(v quickjs.Value, depth int) error {
	e.token(listToken)
	for i := range e.js.Len(v) {
		item, err := e.js.At(v, i)
		if err == nil {
			err = e.value(item, depth+1)
		}
		if e.js.Free(item); err != nil {
			return below("["+strconv.Itoa(int(i))+"]", err)
		}
	}
	e.token(endToken)
	return nil
}

func (e *encoder) table(v quickjs.Value, depth int) error {
	e.token(tableToken)
	err := e.js.Members(v, func(name string, member quickjs.Value) error {
		e.text = append(e.text[:0], name...)
		e.token(record.TextValue(e.text))
		if err := e.value(member, depth+1); err != nil {
			return below("."+name, err)
		}
		return nil
	})
	e.token(endToken)
	return err
}

// classInstance writes an object as JSON.stringify does: what its toJSON gives, or else its fields.
func (e *encoder) classInstance(v quickjs.Value, depth int) error {
	toJSON, err := e.js.Get(v, "toJSON")
	if err != nil {
		return err
	}
	defer e.js.Free(toJSON)
	if toJSON.Type() != quickjs.Object {
		return e.table(v, depth)
	}
	plain, err := e.js.Call(toJSON, v)
	if err != nil {
		return err
	}
	defer e.js.Free(plain)
	return e.value(plain, depth+1)
}

func (e *encoder) date(v quickjs.Value) error {
	millis, err := e.js.ToFloat(v)
	if err != nil {
		return err
	}
	at, ok := fromMillis(millis)
	if !ok {
		return &unfitError{what: "a Date that is invalid, or outside the years 1678 to 2262"}
	}
	e.token(record.Value{Kind: abi.TokenTime, Bits: uint64(at)})
	return nil
}
