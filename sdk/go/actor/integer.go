package actor

import (
	"reflect"
	"unsafe"
)

// An integer is one of Go's integer types. All are stored as 64 bits, so that
// state moves between machines; a uint64 is stored as the int64 with its bits.
type integer struct {
	size   uintptr
	signed bool
}

func integerOf(t reflect.Type) (integer, bool) {
	kind := t.Kind()
	return integer{t.Size(), kind <= reflect.Int64}, kind >= reflect.Int && kind <= reflect.Uint64
}

func (t integer) load(p unsafe.Pointer) int64 {
	var bits uint64
	switch t.size {
	case 8:
		return *(*int64)(p)
	case 4:
		bits = uint64(*(*uint32)(p))
	case 2:
		bits = uint64(*(*uint16)(p))
	default:
		bits = uint64(*(*uint8)(p))
	}
	if unused := 64 - 8*t.size; t.signed {
		return int64(bits<<unused) >> unused
	}
	return int64(bits)
}

// store reports whether n fits.
func (t integer) store(p unsafe.Pointer, n int64) bool {
	switch t.size {
	case 8:
		*(*int64)(p) = n
		return true
	case 4:
		*(*uint32)(p) = uint32(n)
	case 2:
		*(*uint16)(p) = uint16(n)
	default:
		*(*uint8)(p) = uint8(n)
	}
	return t.load(p) == n
}

func (t integer) plan() plan {
	return plan{
		func(e *Encoder, p unsafe.Pointer) { e.Int(t.load(p)) },
		func(d *Decoder, p unsafe.Pointer) {
			if n := d.Int(); !t.store(p, n) {
				d.mismatch(IntValue(n), "a number that fits its type")
			}
		},
	}
}
