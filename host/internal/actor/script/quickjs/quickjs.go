// Package quickjs runs the QuickJS interpreter in the sandbox, and offers the part of its C API that scripts need.
package quickjs

import (
	"encoding/binary"
	"errors"

	"github.com/brume-edge/brume/host/internal/actor/sandbox"
)

var le = binary.LittleEndian

// The functions of quickjs.h that are called, in the order of their names.
const (
	malloc = iota
	free
	newRuntime
	newContext
	initModuleOS
	eval
	evalFunction
	promiseState
	promiseResult
	getModuleNamespace
	getException
	call
	freeValue
	newStringLen
	newObjectProto
	newObject
	newArray
	newDate
	newProxy
	newAtomLen
	valueToAtom
	dupAtom
	freeAtom
	atomToCStringLen
	toCStringLen2
	freeCString
	toFloat64
	getClassID
	getPrototype
	isExtensible
	getLength
	getProperty
	getPropertyUint32
	definePropertyValue
	definePropertyValueUint32
	getOwnPropertyNames
	freePropertyEnum
	getArrayBuffer
)

var exports = []string{
	"malloc", "free", "JS_NewRuntime", "JS_NewContext", "js_init_module_os", "JS_Eval", "JS_EvalFunction",
	"JS_PromiseState", "JS_PromiseResult", "JS_GetModuleNamespace", "JS_GetException", "JS_Call", "JS_FreeValue",
	"JS_NewStringLen", "JS_NewObjectProto", "JS_NewObject", "JS_NewArray", "JS_NewDate", "JS_NewProxy",
	"JS_NewAtomLen", "JS_ValueToAtom", "JS_DupAtom", "JS_FreeAtom", "JS_AtomToCStringLen", "JS_ToCStringLen2",
	"JS_FreeCString", "JS_ToFloat64", "JS_GetClassID", "JS_GetPrototype", "JS_IsExtensible", "JS_GetLength",
	"JS_GetProperty", "JS_GetPropertyUint32", "JS_DefinePropertyValue", "JS_DefinePropertyValueUint32",
	"JS_GetOwnPropertyNames", "JS_FreePropertyEnum", "JS_GetArrayBuffer",
}

// HostModule is the module whose function close(number) calls the Engine's Callback.
const HostModule = "brume:host"

// An Engine is one interpreter, for one goroutine. A Value that it returns belongs to the caller, who must Free it,
// and a Value that it is given stays the caller's unless the method says that it takes it.
//
// What a script throws is returned as a *Thrown. Passing a limit is worse: Err then says so, and every method does
// nothing from then on.
type Engine struct {
	*sandbox.Library
	ctx uint64
	// out is where C functions leave two words, and args is the next free place for a call's arguments.
	out, args uint32
	// text is a buffer for passing text in.
	text, textSize uint32
	atoms          map[string]atom
	names          map[atom]string
}

// argsSize has room for the arguments of calls nested as deep as the sandbox allows.
const argsSize = 1024

// Compile prepares the interpreter's module.
func Compile(box *sandbox.Sandbox) (*sandbox.Module, error) {
	wasm, err := withLargerStack()
	if err != nil {
		return nil, err
	}
	return box.CompileLibrary(wasm)
}

// New starts an interpreter from the module that Compile gave.
func New(module *sandbox.Module, limits sandbox.Limits) (*Engine, error) {
	library, err := module.NewLibrary(limits, exports)
	if err != nil {
		return nil, err
	}
	e := &Engine{Library: library, atoms: map[string]atom{}, names: map[atom]string{}}
	runtime := e.Library.Call(newRuntime)
	e.limitStack(uint32(runtime))
	e.ctx = e.Library.Call(newContext, runtime)
	e.out = uint32(e.Library.Call(malloc, 8+argsSize))
	e.args = e.out + 8
	e.Library.Call(initModuleOS, e.ctx, e.put([]byte(HostModule)))
	if err := e.Err(); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// c calls a C function that takes the context first.
func (e *Engine) c(function int, args ...uint64) uint64 {
	var all [6]uint64
	all[0] = e.ctx
	return e.Library.Call(function, all[:1+copy(all[1:], args)]...)
}

func (e *Engine) word(address uint32) uint32 {
	if b := e.Bytes(address, 4); b != nil {
		return le.Uint32(b)
	}
	return 0
}

func (e *Engine) setWord(address, word uint32) {
	if b := e.Bytes(address, 4); b != nil {
		le.PutUint32(b, word)
	}
}

func (e *Engine) long(address uint32) uint64 {
	if b := e.Bytes(address, 8); b != nil {
		return le.Uint64(b)
	}
	return 0
}

// put copies text and a final zero into the interpreter's memory, where it stays until the next put.
func (e *Engine) put(text []byte) uint64 {
	size := uint32(len(text)) + 1
	if size > e.textSize {
		e.Library.Call(free, uint64(e.text))
		e.textSize = max(size, 1024)
		e.text = uint32(e.Library.Call(malloc, uint64(e.textSize)))
	}
	if room := e.Bytes(e.text, size); room != nil {
		room[copy(room, text)] = 0
	}
	return uint64(e.text)
}

// A Thrown is an exception.
type Thrown struct {
	// Text is as String(exception) gives it, and Stack is empty unless it is an Error.
	Text, Stack string
}

func (t *Thrown) Error() string { return t.Text }

// result turns the value that marks an exception into an error.
func (e *Engine) result(bits uint64) (Value, error) {
	if err := e.Err(); err != nil {
		return Undefined, err
	}
	if Value(bits).tag() == tagException {
		return Undefined, e.exception()
	}
	return Value(bits), nil
}

func (e *Engine) exception() error { return e.thrown(Value(e.c(getException))) }

// thrown takes an exception.
func (e *Engine) thrown(exception Value) error {
	defer e.Free(exception)
	t := &Thrown{Text: e.String(exception)}
	if exception.Type() == Object && e.Class(exception) == ClassError {
		stack := Value(e.c(getProperty, uint64(exception), uint64(e.atom([]byte("stack")))))
		t.Stack = e.String(stack)
		e.Free(stack)
	}
	if err := e.Err(); err != nil {
		return err
	}
	return t
}

// Module runs source as a module, and returns its exports. The name appears in stacks.
func (e *Engine) Module(name string, source []byte) (Value, error) {
	const asModule, compileOnly = 1, 32
	const fulfilled, rejected = 1, 2
	at := e.put(append(append(source[:len(source):len(source)], 0), name...))
	size := uint64(len(source))
	module, err := e.result(e.c(eval, at, size, at+size+1, asModule|compileOnly))
	if err != nil {
		return Undefined, err
	}
	promise, err := e.result(e.c(evalFunction, uint64(module)))
	if err != nil {
		return Undefined, err
	}
	defer e.Free(promise)
	switch uint32(e.c(promiseState, uint64(promise))) {
	case fulfilled:
		return e.result(e.c(getModuleNamespace, uint64(module.pointer())))
	case rejected:
		return Undefined, e.thrown(Value(e.c(promiseResult, uint64(promise))))
	}
	return Undefined, errors.Join(e.Err(), errors.New("it waits for a promise, which will never be kept"))
}

// Call calls a function.
func (e *Engine) Call(function, this Value, args ...Value) (Value, error) {
	at, size := e.args, uint32(8*len(args))
	if room := e.Bytes(at, size); room != nil {
		for i, arg := range args {
			le.PutUint64(room[8*i:], uint64(arg))
		}
	}
	e.args += size
	bits := e.c(call, uint64(function), uint64(this), uint64(len(args)), uint64(at))
	e.args = at
	return e.result(bits)
}
