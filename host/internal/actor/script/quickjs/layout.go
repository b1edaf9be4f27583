package quickjs

import (
	"bytes"
	"errors"

	quickjswasi "github.com/aperturerobotics/go-quickjs-wasi-reactor"
)

// This file has all that goes behind the C API, and so depends on the exact build. The tests check each part.

// The build has a stack of 64 KiB that grows down into its data, and does not check it. So it gets a larger one, in
// pages that follow its first heap, and the limit that builds for other systems have.
const (
	// These are the end of the memory section and the start of the global section: the pages and the stack pointer.
	stackAsBuilt = "\x01\x00\x03" + "\x06\x0d\x02\x7f\x01\x41\xb0\xd5\x0a"
	largerStack  = "\x01\x00\x07" + "\x06\x0d\x02\x7f\x01\x41\x80\x80\x1c"
	// stackLimit leaves 32 of the 256 KiB to functions that don't check.
	stackLimit = 3<<16 + 32<<10
)

// Offsets of members of C structs.
const (
	runtimeStackLimit = 128 // JSRuntime.stack_limit
	refCount          = 0   // JSRefCountHeader.ref_count
	objectProperties  = 20  // JSObject.prop
	functionBytecode  = 32  // JSObject.u.func.function_bytecode
	functionRefs      = 36  // JSObject.u.func.var_refs
	bytecodeVars      = 36  // JSFunctionBytecode.closure_var
	bytecodeVarCount  = 50  // JSFunctionBytecode.closure_var_count, a uint16
	varName, varSize  = 4, 8
	refValue          = 16 // JSVarRef.pvalue
)

func withLargerStack() ([]byte, error) {
	at := bytes.Index(quickjswasi.QuickJSWASM, []byte(stackAsBuilt))
	if at < 0 {
		return nil, errors.New("this Brume was built with a version of QuickJS that it doesn't know")
	}
	wasm := bytes.Clone(quickjswasi.QuickJSWASM)
	copy(wasm[at:], largerStack)
	return wasm, nil
}

func (e *Engine) limitStack(runtime uint32) { e.setWord(runtime+runtimeStackLimit, stackLimit) }

// Keep returns v as a Value that needs a Free of its own.
func (e *Engine) Keep(v Value) Value {
	if v.counted() {
		e.setWord(v.pointer()+refCount, e.word(v.pointer()+refCount)+1)
	}
	return v
}

// Free gives up a Value. Only freeing the last reference costs a call.
func (e *Engine) Free(v Value) {
	if !v.counted() {
		return
	}
	if count := e.word(v.pointer() + refCount); count > 1 {
		e.setWord(v.pointer()+refCount, count-1)
	} else {
		e.c(freeValue, uint64(v))
	}
}

// Shared reports whether anything but the caller refers to an object.
func (e *Engine) Shared(object Value) bool { return e.word(object.pointer()+refCount) > 1 }

// Peek returns the value of an object's nth property, in the order in which they were defined, with no need for Free.
// None may have been deleted, and that one must have no getter. It is several times faster than a call.
func (e *Engine) Peek(object Value, n int) Value {
	return Value(e.long(e.word(object.pointer()+objectProperties) + 8*uint32(n)))
}

// Poke takes a value, and puts it in the place of the one that Peek returns.
func (e *Engine) Poke(object Value, n int, v Value) {
	if place := e.Bytes(e.word(object.pointer()+objectProperties)+8*uint32(n), 8); place != nil {
		old := Value(le.Uint64(place))
		le.PutUint64(place, uint64(v))
		e.Free(old)
	}
}

// A Slot is a place in an object that Object.freeze does not reach.
type Slot struct {
	// Name is that of a variable or a private field. The bytes of a buffer have none.
	Name string
	// Value is what it held when it was found.
	Value Value
	// Changed reports whether it holds something else now.
	Changed func() bool
}

// Slots returns an object's private fields, the variables that a function has captured, and the bytes of a buffer.
// The object and the slots' values are never freed.
func (e *Engine) Slots(object Value) (slots []Slot, err error) {
	inMemory := func(name string, v Value, address, size uint32) {
		was := bytes.Clone(e.Bytes(address, size))
		slots = append(slots, Slot{name, e.Keep(v), func() bool { return !bytes.Equal(e.Bytes(address, size), was) }})
	}
	switch e.Class(e.Keep(object)) {
	case ClassProxy:
		return nil, nil
	case classBuffer:
		address := uint32(e.c(getArrayBuffer, uint64(e.out), uint64(object)))
		inMemory("", Undefined, address, e.word(e.out))
	case classFunction, classGenerator:
		bytecode, refs := e.word(object.pointer()+functionBytecode), e.word(object.pointer()+functionRefs)
		for i := range e.word(bytecode+bytecodeVarCount) & 0xffff {
			name := e.name(atom(e.word(e.word(bytecode+bytecodeVars) + i*varSize + varName)))
			address := e.word(e.word(refs+4*i) + refValue)
			inMemory(name, Value(e.long(address)), address, 8)
		}
	}
	err = e.members(object, privateNames, func(a atom, was Value) error {
		slots = append(slots, Slot{e.name(a), e.Keep(was), func() bool {
			now := Value(e.c(getProperty, uint64(object), uint64(a)))
			e.Free(now)
			return now != was
		}})
		return nil
	})
	return slots, err
}
