package actor

import (
	"slices"
	"unsafe"
)

// A pen writes into room that was made beforehand, with no check. In WebAssembly
// each append costs several accesses to the stack, and a call if it appends text.
type pen struct{ at unsafe.Pointer }

// makeRoom lets a pen write n bytes after the end of *buf, and still point into it.
func makeRoom(buf *[]byte, n int) {
	if cap(*buf)-len(*buf) <= n {
		grow(buf, n+1)
	}
}

//go:noinline
func grow(buf *[]byte, n int) { *buf = slices.Grow(*buf, n) }

// penAfter returns a pen at the end of buf.
func penAfter(buf []byte) pen {
	return pen{unsafe.Add(unsafe.Pointer(unsafe.SliceData(buf)), len(buf))}
}

// extend makes what the pen has written part of *buf.
func (p pen) extend(buf *[]byte) {
	*buf = (*buf)[:uintptr(p.at)-uintptr(unsafe.Pointer(unsafe.SliceData(*buf)))]
}

func (p pen) u8(b byte) pen {
	*(*byte)(p.at) = b
	return pen{unsafe.Add(p.at, 1)}
}

func (p pen) u32(n uint32) pen {
	le.PutUint32((*[4]byte)(p.at)[:], n)
	return pen{unsafe.Add(p.at, 4)}
}

func (p pen) u64(n uint64) pen {
	le.PutUint64((*[8]byte)(p.at)[:], n)
	return pen{unsafe.Add(p.at, 8)}
}

func (p pen) text(s string) pen {
	copy((*[1 << 30]byte)(p.at)[:len(s):len(s)], s)
	return pen{unsafe.Add(p.at, len(s))}
}

// pieces copies text that is one to two Ts long, as most names are, in two pieces that overlap.
// They need not be aligned on any processor that Brume runs on.
func pieces[T uint32 | uint64](p pen, s string) pen {
	from, last := unsafe.Pointer(unsafe.StringData(s)), uintptr(len(s))-unsafe.Sizeof(T(0))
	*(*T)(p.at), *(*T)(unsafe.Add(p.at, last)) = *(*T)(from), *(*T)(unsafe.Add(from, last))
	return pen{unsafe.Add(p.at, len(s))}
}
