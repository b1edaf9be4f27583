package actor

import (
	"math"

	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// A Port is a named stream of an actor's results. The zero Port is the main one.
type Port struct{ ordinal uint32 }

// An Emitter builds one record. Add members in order, then call Send; one that
// is never sent has no effect. It is valid until it is sent or the handler returns.
//
// The record has the key, time and metadata of the record being handled, or
// the key and time of the timer, unless the With methods change them.
type Emitter struct {
	ctx  *Context
	sent bool
	body []byte
	// nested has the kind of each list or table that is open, and inList says that the last is a list.
	nested []Kind
	inList bool

	port      Port
	flags     byte
	key       string
	time      Time
	meta      []byte
	metaCount uint32
}

// Emit starts a record.
func (c *Context) Emit() *Emitter {
	if c.building == len(c.emitters) {
		c.emitters = append(c.emitters, &Emitter{ctx: c})
	}
	e := c.emitters[c.building]
	c.building++
	e.body, e.nested, e.meta = e.body[:0], e.nested[:0], e.meta[:0]
	e.sent, e.inList, e.port, e.flags, e.metaCount = false, false, Port{}, 0, 0
	return e
}

// Forward passes on the record being handled, unchanged. It is short for ctx.Emit().Forward().
func (c *Context) Forward() { c.Emit().Forward() }

// To sends the record to a port other than the main one.
func (e *Emitter) To(port Port) *Emitter {
	e.port = port
	return e
}

// WithKey gives the record another key, of at most 1,024 bytes.
func (e *Emitter) WithKey(key string) *Emitter {
	e.flags, e.key = e.flags|abi.EmitKey, key
	return e
}

// WithTime gives the record another event time.
func (e *Emitter) WithTime(t Time) *Emitter {
	e.flags, e.time = e.flags|abi.EmitTime, t
	return e
}

// WithMeta adds an item of metadata, in place of inherited ones of that name.
func (e *Emitter) WithMeta(name, value string) *Emitter {
	e.meta = appendStr(appendStr(append(e.meta, 0), name), value)
	e.flags, e.metaCount = e.flags|abi.EmitMetadata, e.metaCount+1
	return e
}

// WithMetadata adds all the items of another record's metadata, exactly as they were.
func (e *Emitter) WithMetadata(m Metadata) *Emitter {
	if len(m) > 0 {
		e.meta = append(e.meta, m.items()...)
		e.flags, e.metaCount = e.flags|abi.EmitMetadata, e.metaCount+le.Uint32(m)
	}
	return e
}

// Merged makes the record a copy of the one being handled, with the members added in place of those with the same
// names. [Emitter.SendValue] may give them all as one object. It does not need [Setup.NeedPayload].
func (e *Emitter) Merged() *Emitter {
	if e.ctx.cause.effect != abi.EffectRecordCause {
		panic("only Receive has a record to merge into")
	}
	e.flags |= abi.EmitMerge
	return e
}

// Value adds a member of any type. A missing one is left out, or is null in a list.
func (e *Emitter) Value(name string, v Value) *Emitter {
	const framing = 1 + 4 + 1 + 8 // the name's kind and length, then the value's kind and a word
	makeRoom(&e.body, framing+len(name)+len(v.text))
	p := writerAfter(e.body)
	if !e.inList {
		switch p = p.u8(byte(KindString)).u32(uint32(len(name))); {
		case len(name) < 4 || len(name) > 16:
			p = p.text(name)
		case len(name) < 8:
			p = pieces[uint32](p, name)
		default:
			p = pieces[uint64](p, name)
		}
	}
	switch p = p.u8(byte(v.kind)); v.kind {
	case KindInt, KindFloat, KindTime:
		p = p.u64(v.bits)
	case KindBool:
		p = p.u8(byte(v.bits))
	case KindString, KindJSON, KindBytes:
		p = p.u32(uint32(len(v.text))).text(v.text)
	case KindList, KindTable:
		p = p.text(v.text).u8(byte(kindEnd))
	}
	p.extend(&e.body)
	return e
}

// String adds text.
func (e *Emitter) String(name, s string) *Emitter { return e.Value(name, StringValue(s)) }

// Int adds a whole number.
func (e *Emitter) Int(name string, n int64) *Emitter { return e.Value(name, IntValue(n)) }

// Float adds a number. NaN and infinity are written as null.
func (e *Emitter) Float(name string, f float64) *Emitter {
	return e.Value(name, Value{kind: KindFloat, bits: math.Float64bits(f)})
}

// Bool adds true or false.
func (e *Emitter) Bool(name string, b bool) *Emitter { return e.Value(name, BoolValue(b)) }

// Time adds a time, written as RFC 3339 in UTC.
func (e *Emitter) Time(name string, t Time) *Emitter { return e.Value(name, TimeValue(t)) }

// JSON adds JSON text, such as a payload. It must be valid; nil is written as null.
func (e *Emitter) JSON(name string, text []byte) *Emitter {
	return e.Value(name, borrow(KindJSON, text))
}

// Bytes adds bytes, written as Base64; nil is written as null.
func (e *Emitter) Bytes(name string, b []byte) *Emitter { return e.Value(name, borrow(KindBytes, b)) }

// borrow returns a value that points into b, so it must be encoded at once.
func borrow(kind Kind, b []byte) Value {
	if b == nil {
		return NullValue()
	}
	return Value{kind: kind, text: stringOf(b)}
}

// Table opens an object. What follows goes into it, until End.
func (e *Emitter) Table(name string) *Emitter { return e.open(name, KindTable) }

// List opens an array. What follows goes into it, until End. Elements have no names: pass "".
func (e *Emitter) List(name string) *Emitter { return e.open(name, KindList) }

func (e *Emitter) open(name string, kind Kind) *Emitter {
	e.Value(name, Value{kind: kind})
	e.body = e.body[:len(e.body)-1] // End puts its end back
	e.nested, e.inList = append(e.nested, kind), kind == KindList
	return e
}

// End closes the innermost table or list. Send closes any that are still open.
func (e *Emitter) End() *Emitter {
	depth := len(e.nested) - 1
	if depth < 0 {
		panic("End has no Table or List to close")
	}
	e.body = append(e.body, byte(kindEnd))
	e.nested, e.inList = e.nested[:depth], depth > 0 && e.nested[depth-1] == KindList
	return e
}
