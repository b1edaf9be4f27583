package sandbox

import (
	"sync/atomic"

	"github.com/tetratelabs/wazero/experimental"
)

const pageSize = 64 << 10

var (
	guestMemory atomic.Int64
	resized     = make(chan struct{}, 1)
)

// GuestMemory returns the bytes that all guests hold outside Go's heap, unseen by the garbage collector.
func GuestMemory() int64 { return guestMemory.Load() }

// Resized signals, to one receiver, each time GuestMemory crosses a whole number of MiB.
func Resized() <-chan struct{} { return resized }

func addGuestMemory(bytes int) {
	if now := guestMemory.Add(int64(bytes)); now>>20 != (now-int64(bytes))>>20 {
		select {
		case resized <- struct{}{}:
		default:
		}
	}
}

// A linearMemory backs one guest's memory, and holds it to its limit.
//
// Where it can, it maps the whole limit at once. Pages cost nothing until they
// are touched, growing copies nothing, and closing frees them without waiting
// for the collector, whose pacing they don't distort either.
type linearMemory struct {
	limit  uint64
	bytes  []byte
	mapped bool
	// refused is set when the guest asks for more than the limit.
	refused bool
}

// Allocate implements experimental.MemoryAllocator.
func (m *linearMemory) Allocate(_, most uint64) experimental.LinearMemory {
	m.bytes, m.mapped = mapMemory(int(min(most, m.limit)))
	return m
}

// Reallocate implements experimental.LinearMemory.
func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > m.limit {
		m.refused = true
		return nil
	}
	if size > uint64(cap(m.bytes)) {
		m.bytes = append(make([]byte, 0, min(size+size/2, m.limit)), m.bytes...)
	}
	if m.mapped {
		addGuestMemory(int(size) - len(m.bytes))
	}
	m.bytes = m.bytes[:size]
	return m.bytes[:size:size]
}

// Free implements experimental.LinearMemory. It does nothing, since wazero may
// call it while the guest's cursor is still wanted: see release.
func (m *linearMemory) Free() {}

func (m *linearMemory) release() {
	if m.mapped {
		addGuestMemory(-len(m.bytes))
		unmapMemory(m.bytes[:cap(m.bytes)])
	}
	m.bytes, m.mapped = nil, false
}

// view returns a part of the memory, which is valid until the guest runs again.
func (m *linearMemory) view(address, length uint32) ([]byte, bool) {
	end := uint64(address) + uint64(length)
	if end > uint64(len(m.bytes)) {
		return nil, false
	}
	return m.bytes[address:end:end], true
}
