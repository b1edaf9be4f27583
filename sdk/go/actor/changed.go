package actor

import "unsafe"

// FirstChange returns the index of the first field that is present and differs from the value at the same index in
// last, or is beyond the end of last. It returns -1 if nothing has changed. It is several times faster than comparing
// field by field.
func (r Record) FirstChange(fields []Field, last []Value) int {
	i := r.identical(fields, last)
	if i == len(fields) {
		return -1
	}
	return r.firstChange(fields, last, i)
}

func (r Record) firstChange(fields []Field, last []Value, i int) int {
	for ; i < len(fields); i++ {
		if w := r.field(fields[i]); Kind(w.kind) > KindNull && (i >= len(last) || !r.view(w).Equal(last[i])) {
			return i
		}
		if i < len(last) {
			i += r.identical(fields[i+1:], last[i+1:])
		}
	}
	return -1
}

// identical counts the leading fields that are absent, or bools and numbers with the
// bits of their values. It is shaped for WebAssembly, where any call in a loop,
// even a bounds check's, moves the loop's variables from registers to memory.
//
//go:noinline
func (r Record) identical(fields []Field, last []Value) int {
	wire, width, n := r.wire, uint32(len(r.ctx.setup.fields)), min(len(fields), len(last))
	for i := range n {
		ordinal := (*Field)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(fields)), uintptr(i)*unsafe.Sizeof(Field{}))).
			ordinal
		if ordinal-1 >= width {
			return i
		}
		w := wire.field(ordinal)
		v := (*Value)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(last)), uintptr(i)*unsafe.Sizeof(Value{})))
		if kind := Kind(w.kind); kind > KindNull && (kind >= KindString || kind != v.kind || w.bits != v.bits) {
			return i
		}
	}
	return n
}
