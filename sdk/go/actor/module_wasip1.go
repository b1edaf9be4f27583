package actor

import (
	"math"
	"syscall"
	"unsafe"
)

// module is the one actor that this instance of the module runs.
var module struct {
	newActor func() Actor
	runner   *Runner
	message  []uint64 // words, for their alignment
}

func register(newActor func() Actor) { module.newActor = newActor }

//go:wasmexport brume_abi_1
func exportVersion() {}

//go:wasmexport brume_buffer
func exportBuffer(size uint32) unsafe.Pointer {
	if words := int(size/8) + 1; words > len(module.message) {
		module.message = make([]uint64, words+words/4)
	}
	return unsafe.Pointer(&module.message[0])
}

//go:wasmexport brume_configure
func exportConfigure(size uint32) unsafe.Pointer {
	if module.newActor == nil {
		trap("the module has no actor; call actor.Register from an init function, not from main")
	}
	module.runner = NewRunner(module.newActor, &wasmImports{out: make([]byte, 256)})
	return answer(module.runner.Configure(message(size)))
}

//go:wasmexport brume_process
func exportProcess(size uint32) unsafe.Pointer {
	return answer(module.runner.Process(message(size)))
}

func message(size uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&module.message[0])), size)
}

// answer returns the address of the reply as a str, for whose length the runner leaves room.
func answer(reply []byte, err error) unsafe.Pointer {
	if err != nil {
		trap(err.Error())
	}
	framed := module.runner.ctx.reply
	le.PutUint32(framed, uint32(len(reply)))
	return address(framed)
}

func trap(reason string) {
	const levelTrap = 4
	hostLog(levelTrap, reason)
	syscall.Exit(2)
}

//go:wasmimport brume get
func hostGet(key, collection uint32, entry unsafe.Pointer, entryLen uint32, out unsafe.Pointer, outCap uint32) int32

//go:wasmimport brume put
func hostPut(key, collection uint32, entry unsafe.Pointer, entryLen uint32, value unsafe.Pointer, valueLen uint32)

//go:wasmimport brume delete
func hostDelete(key, collection uint32, entry unsafe.Pointer, entryLen uint32)

//go:wasmimport brume scan
func hostScan(
	key, collection uint32, from unsafe.Pointer, fromLen uint32, reverse bool, out unsafe.Pointer, outCap uint32,
) int32

//go:wasmimport brume parse
func hostParse(as uint32, text unsafe.Pointer, textLen uint32, out unsafe.Pointer, outCap uint32) int32

//go:wasmimport brume zone_offset
func hostZoneOffset(name string, at int64) int32

//go:wasmimport brume log
func hostLog(level uint32, text string)

func address(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }
func size(b []byte) uint32            { return uint32(len(b)) }

// wasmImports reaches the host through the module's imports.
type wasmImports struct{ out []byte }

// fetch calls an import that gives a result, again with more room if it did not fit.
func (w *wasmImports) fetch(call func(out unsafe.Pointer, outCap uint32) int32) ([]byte, bool) {
	for {
		n := int(call(address(w.out), size(w.out)))
		if n < 0 {
			return nil, false
		}
		if n <= len(w.out) {
			return w.out[:n], true
		}
		w.out = make([]byte, n+n/4)
	}
}

func (w *wasmImports) Get(key, collection uint32, entry []byte) ([]byte, bool) {
	return w.fetch(func(out unsafe.Pointer, outCap uint32) int32 {
		return hostGet(key, collection, address(entry), size(entry), out, outCap)
	})
}

func (*wasmImports) Put(key, collection uint32, entry, value []byte) {
	hostPut(key, collection, address(entry), size(entry), address(value), size(value))
}

func (*wasmImports) Delete(key, collection uint32, entry []byte) {
	hostDelete(key, collection, address(entry), size(entry))
}

func (w *wasmImports) Scan(key, collection uint32, from []byte, reverse bool) (entry, value []byte, ok bool) {
	found, ok := w.fetch(func(out unsafe.Pointer, outCap uint32) int32 {
		return hostScan(key, collection, address(from), size(from), reverse, out, outCap)
	})
	if ok {
		entry, value = cutStr(found)
	}
	return entry, value, ok
}

func (w *wasmImports) Parse(as uint32, text []byte) ([]byte, bool) {
	return w.fetch(func(out unsafe.Pointer, outCap uint32) int32 {
		return hostParse(as, address(text), size(text), out, outCap)
	})
}

func (*wasmImports) ZoneOffset(zone []byte, at int64) (int32, bool) {
	seconds := hostZoneOffset(stringOf(zone), at)
	return seconds, seconds != math.MinInt32
}

func (*wasmImports) Log(level uint32, message []byte) { hostLog(level, stringOf(message)) }
