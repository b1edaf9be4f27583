package sandbox

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/tetratelabs/wazero/api"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox/meter"
)

const importBrume = "brume"

// The levels of the log import.
const (
	levelInfo    = 1
	levelWarning = 2
	levelTrap    = 4
)

// nothing is the result, -1, of an import that has nothing to give.
const nothing = math.MaxUint32

type importName struct{ module, name string }

// A hostFunction is something that a guest may import. It finds its arguments
// on the stack, and leaves its result in the first place.
type hostFunction struct {
	params, results []api.ValueType
	serve           func(g *guest, caller api.Module, stack []uint64)
}

// Call implements api.GoModuleFunction.
func (f hostFunction) Call(ctx context.Context, caller api.Module, stack []uint64) {
	g := guestOf(ctx)
	g.checkDeadline() // the meter doesn't see the time that imports take
	f.serve(g, caller, stack)
}

// hostFunctions returns all that guests may import.
var hostFunctions = sync.OnceValues(func() (map[importName]hostFunction, error) {
	i32s := func(n int) []api.ValueType { return slices.Repeat([]api.ValueType{api.ValueTypeI32}, n) }
	functions := map[importName]hostFunction{
		{importBrume, "get"}:         {i32s(6), i32s(1), (*guest).get},
		{importBrume, "put"}:         {i32s(6), nil, (*guest).put},
		{importBrume, "delete"}:      {i32s(4), nil, (*guest).delete},
		{importBrume, "scan"}:        {i32s(7), i32s(1), (*guest).scan},
		{importBrume, "parse"}:       {i32s(5), i32s(1), (*guest).parse},
		{importBrume, "zone_offset"}: {append(i32s(2), api.ValueTypeI64), i32s(1), (*guest).zoneOffset},
		{importBrume, "log"}:         {i32s(3), nil, (*guest).log},

		{meter.ImportModule, meter.ImportName}: {nil, i32s(1), (*guest).refuel},
	}
	return functions, addWASI(functions)
})

func (g *guest) get(_ api.Module, stack []uint64) {
	entry, out := g.span("get's entry", stack[2:]), g.span("get's out", stack[4:])
	value, ok, err := g.imports.Get(collection(stack), entry)
	g.abortOn(err)
	stack[0] = give(out, value, ok)
}

func (g *guest) put(_ api.Module, stack []uint64) {
	g.abortOn(g.imports.Put(collection(stack), g.span("put's entry", stack[2:]), g.span("put's value", stack[4:])))
}

func (g *guest) delete(_ api.Module, stack []uint64) {
	g.abortOn(g.imports.Delete(collection(stack), g.span("delete's entry", stack[2:])))
}

func (g *guest) scan(_ api.Module, stack []uint64) {
	from, out := g.span("scan's from", stack[2:]), g.span("scan's out", stack[5:])
	entry, value, ok, err := g.imports.Scan(collection(stack), from, uint32(stack[4]) != 0)
	g.abortOn(err)
	if !ok {
		stack[0] = nothing
		return
	}
	length := 4 + len(entry) + len(value)
	if length <= len(out) {
		copy(out[4:], entry) // first, as entry may be the guest's own from
		copy(out[4+len(entry):], value)
		binary.LittleEndian.PutUint32(out, uint32(len(entry)))
	}
	stack[0] = uint64(length)
}

func (g *guest) parse(_ api.Module, stack []uint64) {
	text, out := g.span("parse's text", stack[1:]), g.span("parse's out", stack[3:])
	value, ok := g.imports.Parse(uint32(stack[0]), text)
	stack[0] = give(out, value, ok)
}

func (g *guest) zoneOffset(_ api.Module, stack []uint64) {
	seconds, ok := g.imports.ZoneOffset(g.span("zone_offset's name", stack), int64(stack[2]))
	if !ok {
		seconds = math.MinInt32
	}
	stack[0] = api.EncodeI32(seconds)
}

func (g *guest) log(_ api.Module, stack []uint64) {
	level, text := uint32(stack[0]), g.span("log's text", stack[1:])
	if level == levelTrap {
		g.report.reason = string(text[:min(len(text), maxLine)])
		return
	}
	g.imports.Log(level, text)
}

// span returns the memory that an address and a length at the start of args name.
func (g *guest) span(what string, args []uint64) []byte {
	address, length := uint32(args[0]), uint32(args[1])
	view, ok := g.memory.view(address, length)
	if !ok {
		g.abort(g.outOfRange(what, address, length))
	}
	return view
}

func (g *guest) abortOn(err error) {
	if err != nil {
		g.abort(err)
	}
}

func collection(args []uint64) abi.Collection {
	return abi.Collection{Key: uint32(args[0]), Index: uint32(args[1])}
}

// give writes a result to out if it fits, and returns its length.
func give(out, result []byte, ok bool) uint64 {
	if !ok {
		return nothing
	}
	if len(result) <= len(out) {
		copy(out, result)
	}
	return uint64(len(result))
}
