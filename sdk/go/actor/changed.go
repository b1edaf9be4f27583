package actor

import "unsafe"

// Changed reports whether any of the fields is present and not equal to the
// value at its place in last, or has no such place. It is many times faster
// than comparing them one by one.
func (r Record) Changed(fields []Field, last []Value) bool {
	if len(fields) <= len(last) && len(fields) > 0 &&
		identical(r.wire, uint32(len(r.ctx.setup.fields)), &fields[0], &last[0], len(fields)) {
		return false
	}
	return r.changed(fields, last)
}

func (r Record) changed(fields []Field, last []Value) bool {
	for i, f := range fields {
		w := r.field(f)
		if Kind(w.kind) > KindNull && (i >= len(last) || !r.view(w).Equal(last[i])) {
			return true
		}
	}
	return false
}

// identical reports whether n fields are absent, or bools and numbers with the
// bits of their values. It is shaped for WebAssembly, where any call in a loop,
// even a bounds check's, moves the loop's variables from registers to memory.
//
//go:noinline
func identical(r *wireRecord, width uint32, fields *Field, values *Value, n int) bool {
	for i := range uintptr(n) {
		place := (*Field)(unsafe.Add(unsafe.Pointer(fields), i*unsafe.Sizeof(Field{}))).place
		if place-1 >= width {
			return false
		}
		w, v := r.field(place), (*Value)(unsafe.Add(unsafe.Pointer(values), i*unsafe.Sizeof(Value{})))
		if kind := Kind(w.kind); kind > KindNull && (kind >= KindString || kind != v.kind || w.bits != v.bits) {
			return false
		}
	}
	return true
}
