package script

import (
	"bytes"
	"math"
	"strconv"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/script/quickjs"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// maxSafe is the largest whole number that a Number tells from its neighbours.
const maxSafe = 1<<53 - 1

// decode makes the value that encoded begins with, and returns the rest.
func (in *instance) decode(encoded []byte) (_ quickjs.Value, rest []byte) {
	token, rest := abi.CutToken(encoded)
	var item quickjs.Value
	switch token.Kind {
	case abi.TokenList:
		array := in.js.NewArray()
		for i := 0; ; i++ {
			if next, after := abi.CutToken(rest); next.Kind == abi.TokenEnd {
				return array, after
			}
			item, rest = in.decode(rest)
			in.js.DefineAt(array, i, item)
		}
	case abi.TokenTable:
		object := in.js.NewObject()
		for {
			if token, rest = abi.CutToken(rest); token.Kind == abi.TokenEnd {
				return object, rest
			}
			item, rest = in.decode(rest)
			in.js.Define(object, token.Bytes, item)
		}
	}
	return in.value(token), rest
}

// value makes a field, or a token that stands alone.
func (in *instance) value(v record.Value) quickjs.Value {
	switch v.Kind {
	case record.Null:
		return quickjs.Null
	case record.Bool:
		return quickjs.Bool(v.Bits != 0)
	case record.Int:
		if v.Int() < -maxSafe || v.Int() > maxSafe {
			return in.bigInt(strconv.AppendInt(nil, v.Int(), 10))
		}
		return quickjs.Float(float64(v.Int()))
	case record.Float:
		return quickjs.Float(v.Float())
	case record.Text:
		return in.js.NewString(v.Bytes)
	case abi.TokenTime:
		return in.js.NewDate(math.Floor(toMillis(v.Int())))
	case record.JSON:
		return in.fromJSON(v.Bytes)
	}
	return quickjs.Undefined
}

func (in *instance) fromJSON(text []byte) quickjs.Value {
	switch {
	case len(bytes.Trim(text, "-0123456789")) == 0:
		return in.bigInt(text)
	case text[0] == '-' || text[0]-'0' <= 9:
		f, _ := strconv.ParseFloat(string(text), 64) // One that is too large is an infinity, as in JSON.parse.
		return quickjs.Float(f)
	}
	encoded, ok := abi.EncodeJSON(text)
	if !ok {
		in.js.Fail(errTooDeep)
		return quickjs.Undefined
	}
	v, _ := in.decode(encoded)
	return v
}

func (in *instance) bigInt(digits []byte) quickjs.Value {
	text := in.js.NewString(digits)
	defer in.js.Free(text)
	n, err := in.js.Call(in.toBigInt, quickjs.Undefined, text)
	if err != nil {
		in.js.Fail(err)
	}
	return n
}
