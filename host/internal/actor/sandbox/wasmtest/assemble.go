// Package wasmtest makes WebAssembly modules for tests: small ones from
// instructions, and real ones with the Go, C and Rust compilers.
package wasmtest

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Value types. Types are written as strings of them, such as I32 + I64.
const (
	I32  = "\x7f"
	I64  = "\x7e"
	V128 = "\x7b"
)

// Code is a run of instructions.
type Code = string

// Instructions with no operands.
const (
	Unreachable Code = "\x00"
	Else        Code = "\x05"
	Return      Code = "\x0f"
	Drop        Code = "\x1a"
	Load        Code = "\x28\x00\x00"
	Store       Code = "\x36\x00\x00"
	MemoryGrow  Code = "\x40\x00"
	Eqz         Code = "\x45"
	Add         Code = "\x6a"
	Sub         Code = "\x6b"
	Mul         Code = "\x6c"
	And         Code = "\x71"
	Xor         Code = "\x73"
	NullFunc    Code = "\xd0\x70"
	MemoryCopy  Code = "\xfc\x0a\x00\x00"
	MemoryFill  Code = "\xfc\x0b\x00"
	TableGrow   Code = "\xfc\x0f\x00"
	TableFill   Code = "\xfc\x11\x00"
)

// Instructions with operands. Blocks take and give nothing.
func Block(body Code) Code    { return "\x02\x40" + body + "\x0b" }
func Loop(body Code) Code     { return "\x03\x40" + body + "\x0b" }
func If(body Code) Code       { return "\x04\x40" + body + "\x0b" }
func Br(label int) Code       { return "\x0c" + U32(label) }
func BrIf(label int) Code     { return "\x0d" + U32(label) }
func Call(function int) Code  { return "\x10" + U32(function) }
func CallIndirect(t int) Code { return "\x11" + U32(t) + "\x00" }
func Get(local int) Code      { return "\x20" + U32(local) }
func Set(local int) Code      { return "\x21" + U32(local) }
func GlobalGet(i int) Code    { return "\x23" + U32(i) }
func GlobalSet(i int) Code    { return "\x24" + U32(i) }
func RefFunc(f int) Code      { return "\xd2" + U32(f) }
func Const(n int32) Code      { return "\x41" + signed(int64(n)) }
func Const64(n int64) Code    { return "\x42" + signed(n) }

// BrTable takes its default last.
func BrTable(labels ...int) Code {
	code := "\x0e" + U32(len(labels)-1)
	for _, label := range labels {
		code += U32(label)
	}
	return code
}

// Consts pushes each of its arguments.
func Consts(values ...int32) (code Code) {
	for _, n := range values {
		code += Const(n)
	}
	return code
}

// U32 encodes an index or a length.
func U32(n int) string { return string(binary.AppendUvarint(nil, uint64(uint32(n)))) }

func signed(n int64) string {
	if -64 <= n && n < 64 {
		return string([]byte{byte(n) & 0x7f})
	}
	return string([]byte{byte(n) | 0x80}) + signed(n>>7)
}

// A Func is a function. With From it is an import; otherwise a Name exports it.
type Func struct {
	From, Name              string
	Params, Results, Locals string
	Body                    Code
}

// A Module has a memory, and a table that holds each of its functions in order.
type Module struct {
	// Funcs has the imports first. Each has a type of its own, with the same index.
	Funcs []Func
	Pages int
	// Globals is the number of mutable i32 globals.
	Globals int
	// Start is the index of the start function, unless it is 0.
	Start int
	// Data is put at address 0.
	Data string
	// HideMemory leaves the memory out of the exports.
	HideMemory bool
}

// Bytes encodes the module.
func (m Module) Bytes() []byte {
	var types, imports, functions, exports, elements, bodies, names []string
	if !m.HideMemory {
		exports = append(exports, sized("memory")+"\x02\x00")
	}
	for i, f := range m.Funcs {
		types = append(types, "\x60"+sized(f.Params)+sized(f.Results))
		elements = append(elements, U32(i))
		if f.From != "" {
			imports = append(imports, sized(f.From)+sized(f.Name)+"\x00"+U32(i))
			continue
		}
		if f.Name != "" {
			exports = append(exports, sized(f.Name)+"\x00"+U32(i))
			names = append(names, U32(i)+sized(f.Name))
		}
		var locals []string
		for _, t := range []byte(f.Locals) {
			locals = append(locals, string([]byte{1, t}))
		}
		functions = append(functions, U32(i))
		bodies = append(bodies, sized(vector(locals...)+f.Body+"\x0b"))
	}
	start := ""
	if m.Start != 0 {
		start = Section(8, U32(m.Start))
	}
	return []byte("\x00asm\x01\x00\x00\x00" +
		Section(1, vector(types...)) +
		Section(2, vector(imports...)) +
		Section(3, vector(functions...)) +
		Section(4, vector("\x70\x00"+U32(len(m.Funcs)))) +
		Section(5, vector("\x00"+U32(max(m.Pages, 1)))) +
		Section(6, vector(slices.Repeat([]string{I32 + "\x01" + Const(0) + "\x0b"}, m.Globals)...)) +
		Section(7, vector(exports...)) +
		start +
		Section(9, vector("\x00"+Const(0)+"\x0b"+vector(elements...))) +
		Section(10, vector(bodies...)) +
		Section(11, vector("\x00"+Const(0)+"\x0b"+sized(m.Data))) +
		Section(0, sized("name")+Section(1, vector(names...))))
}

// Section encodes one section.
func Section(id byte, content string) string { return string([]byte{id}) + sized(content) }

func sized(s string) string { return U32(len(s)) + s }

func vector(items ...string) string { return U32(len(items)) + strings.Join(items, "") }
