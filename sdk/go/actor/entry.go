package actor

import (
	"reflect"
	"strconv"
	"time"
	"unsafe"
)

// An entryCoder turns the keys of a Map into bytes that sort as the keys do.
// Integers and times are 8 big-endian bytes, offset so that negative ones come
// first. A string is its bytes; unless it is the last part, each 0 in it is
// followed by 255 and it ends in 0, 0.
type entryCoder[K any] struct {
	parts   []entryPart
	scratch K
}

type entryPart struct {
	offset uintptr
	kind   Kind // KindInt, KindString, or KindTime for a time.Time
	number integer
}

const signBit = 1 << 63

func entryParts(state string, t reflect.Type, offset uintptr) []entryPart {
	number, ok := integerOf(t)
	switch {
	case ok:
		return []entryPart{{offset, KindInt, number}}
	case t.Kind() == reflect.String:
		return []entryPart{{offset: offset, kind: KindString}}
	case t == reflect.TypeFor[time.Time]():
		return []entryPart{{offset: offset, kind: KindTime}}
	case t.Kind() != reflect.Struct || t == reflect.TypeFor[Value]():
		panic("the keys of map " + strconv.Quote(state) + " cannot hold the type " + t.String() +
			"; use strings, integers, times, or a struct of those")
	}
	var parts []entryPart
	for i := range t.NumField() {
		f := t.Field(i)
		parts = append(parts, entryParts(state, f.Type, offset+f.Offset)...)
	}
	return parts
}

// encode returns bytes that are valid until the next use of any entryCoder.
func (c *entryCoder[K]) encode(ctx *Context, key K) []byte {
	c.scratch = key
	ctx.entry = appendEntry(ctx.entry[:0], c.parts, unsafe.Pointer(&c.scratch))
	return ctx.entry
}

func (c *entryCoder[K]) decode(ctx *Context, entry []byte) K {
	if !readEntry(entry, c.parts, unsafe.Pointer(&c.scratch), &ctx.arena) {
		panic("a map holds keys of another type; store the new type under a new name")
	}
	return c.scratch
}

func appendEntry(dst []byte, parts []entryPart, key unsafe.Pointer) []byte {
	for i, part := range parts {
		switch p := unsafe.Add(key, part.offset); {
		case part.kind == KindTime:
			dst = be.AppendUint64(dst, uint64(TimeOf(*(*time.Time)(p)))^signBit)
		case part.kind == KindInt:
			dst = be.AppendUint64(dst, uint64(part.number.load(p))^part.bias())
		case i == len(parts)-1:
			dst = append(dst, *(*string)(p)...)
		default:
			for _, b := range bytesOf(*(*string)(p)) {
				if dst = append(dst, b); b == 0 {
					dst = append(dst, 255)
				}
			}
			dst = append(dst, 0, 0)
		}
	}
	return dst
}

func (part entryPart) bias() uint64 {
	if part.number.signed {
		return signBit
	}
	return 0
}

// readEntry reports whether the entry has the layout of the parts.
func readEntry(entry []byte, parts []entryPart, key unsafe.Pointer, a *arena) bool {
	for i, part := range parts {
		switch p := unsafe.Add(key, part.offset); {
		case part.kind != KindString && len(entry) < 8:
			return false
		case part.kind == KindTime:
			*(*time.Time)(p), entry = Time(be.Uint64(entry)^signBit).UTC(), entry[8:]
		case part.kind == KindInt:
			if !part.number.store(p, int64(be.Uint64(entry)^part.bias())) {
				return false
			}
			entry = entry[8:]
		case i == len(parts)-1:
			*(*string)(p), entry = a.string(entry), nil
		default:
			text := a.bytes(entry)[:0]
			for ; len(entry) >= 2 && (entry[0] != 0 || entry[1] != 0); entry = entry[1:] {
				if text = append(text, entry[0]); entry[0] == 0 {
					entry = entry[1:]
				}
			}
			if len(entry) < 2 {
				return false
			}
			*(*string)(p), entry = stringOf(text), entry[2:]
		}
	}
	return len(entry) == 0
}
