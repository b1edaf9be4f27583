package actor

import (
	"slices"
	"unsafe"
)

// A writer writes into capacity that makeRoom has reserved, with no bounds checks. In WebAssembly each append costs
// several accesses to the stack, and a call if it appends text.
type writer struct{ at unsafe.Pointer }

// makeRoom lets a writer write n bytes after the end of *buf, and still point into it.
func makeRoom(buf *[]byte, n int) {
	if cap(*buf)-len(*buf) <= n {
		grow(buf, n+1)
	}
}

//go:noinline
func grow(buf *[]byte, n int) { *buf = slices.Grow(*buf, n) }

// writerAfter returns a writer at the end of buf.
func writerAfter(buf []byte) writer {
	return writer{unsafe.Add(unsafe.Pointer(unsafe.SliceData(buf)), len(buf))}
}

// extend makes what the writer has written part of *buf.
func (p writer) extend(buf *[]byte) {
	*buf = (*buf)[:uintptr(p.at)-uintptr(unsafe.Pointer(unsafe.SliceData(*buf)))]
}

func (p writer) u8(b byte) writer {
	*(*byte)(p.at) = b
	return writer{unsafe.Add(p.at, 1)}
}

func (p writer) u32(n uint32) writer {
	le.PutUint32((*[4]byte)(p.at)[:], n)
	return writer{unsafe.Add(p.at, 4)}
}

func (p writer) u64(n uint64) writer {
	le.PutUint64((*[8]byte)(p.at)[:], n)
	return writer{unsafe.Add(p.at, 8)}
}

func (p writer) text(s string) writer {
	copy((*[1 << 30]byte)(p.at)[:len(s):len(s)], s)
	return writer{unsafe.Add(p.at, len(s))}
}

// pieces copies text that is one to two Ts long, as most names are, in two pieces that overlap.
// They need not be aligned on any processor that Brume runs on.
func pieces[T uint32 | uint64](p writer, s string) writer {
	from, last := unsafe.Pointer(unsafe.StringData(s)), uintptr(len(s))-unsafe.Sizeof(T(0))
	*(*T)(p.at), *(*T)(unsafe.Add(p.at, last)) = *(*T)(from), *(*T)(unsafe.Add(from, last))
	return writer{unsafe.Add(p.at, len(s))}
}
