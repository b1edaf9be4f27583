package meter_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	w "github.com/brume-edge/brume/host/internal/actor/sandbox/wasmtest"
)

// The locals and globals of a random program. It hashes the path that it takes
// into trail, and goes backwards only while steps is under maxSteps.
const (
	pc, locals   = 0, 4
	frame        = locals // a stack pointer
	trail, steps = 0, 1
	maxSteps     = 200
	functions    = 4
)

type generator struct {
	*rand.Rand
	function int
	// labels has the open blocks, innermost last: true where a branch may go freely.
	labels []bool
}

func randomProgram(seed uint64) []byte {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	m := w.Module{Globals: 2, Data: "some data", Funcs: []w.Func{
		{From: "wasi_snapshot_preview1", Name: "sched_yield", Results: w.I32},
	}}
	for g.function = 1; g.function <= functions; g.function++ {
		body := g.statements(2)
		if g.IntN(4) > 0 {
			body = g.nested(true, func() w.Code { return w.Block(g.statements(0) + g.dispatch() + g.statements(1)) })
		}
		if g.IntN(4) > 0 {
			body = w.GlobalGet(steps) + w.Set(frame) + body
		}
		m.Funcs = append(m.Funcs, w.Func{
			Params: w.I32, Results: w.I32, Locals: strings.Repeat(w.I32, locals), Body: body + g.value(2),
		})
	}
	m.Start = len(m.Funcs)
	m.Funcs = append(m.Funcs,
		w.Func{Body: w.Const(7) + w.GlobalSet(trail)},
		w.Func{
			Name: "run", Params: w.I32, Results: w.I32,
			Body: w.Const(0) + w.GlobalSet(steps) + w.Get(0) + w.Call(functions) + w.GlobalGet(trail) + w.Xor,
		})
	return m.Bytes()
}

func (g *generator) nested(free bool, generate func() w.Code) w.Code {
	g.labels = append(g.labels, free)
	defer func() { g.labels = g.labels[:len(g.labels)-1] }()
	return generate()
}

func (g *generator) small(mask int32) w.Code { return g.value(1) + w.Const(mask) + w.And }

func (g *generator) value(depth int) w.Code {
	switch n := g.IntN(3 + 6*min(depth, 1)); {
	case n == 0:
		return w.Const(g.Int32N(40) - 5)
	case n == 1:
		return w.Get(g.IntN(locals))
	case n == 2:
		return w.GlobalGet(trail)
	case n == 3:
		return g.value(depth-1) + w.Const(1023) + w.And + w.Load
	case n == 4 && g.function > 1:
		callee := 1 + g.IntN(g.function-1)
		return g.small(15) + []w.Code{w.Call(callee), w.Const(int32(callee)) + w.CallIndirect(callee)}[g.IntN(2)]
	case n == 5:
		return g.inFrame() + g.access("\x28\x2c\x2d\x2e\x2f")
	case n == 6 && g.IntN(4) == 0:
		return g.value(depth-1) + w.Const(1023) + w.And + w.Set(frame) + w.Get(frame)
	}
	return g.value(depth-1) + g.value(depth-1) + []w.Code{w.Add, w.Sub, w.Mul, w.Xor}[g.IntN(4)]
}

// inFrame leaves an address in the frame, in either of the ways that Go does.
func (g *generator) inFrame() w.Code {
	if g.IntN(2) == 0 {
		return w.Get(frame)
	}
	return offsetFrom(frame, g.Int64N(300))
}

func offsetFrom(local int, offset int64) w.Code {
	const extend, add, wrap = "\xad", "\x7c", "\xa7"
	return w.Get(local) + extend + w.Const64(offset) + add + wrap
}

// access picks one of some loads or stores.
func (g *generator) access(ops string) w.Code {
	return ops[g.IntN(len(ops)):][:1] + "\x00" + w.U32(g.IntN(200))
}

// mayRepeat leaves a condition that is true only so often.
func (g *generator) mayRepeat() w.Code {
	const lessThan, notZero = "\x49", w.Eqz + w.Eqz
	return w.GlobalGet(steps) + w.Const(1) + w.Add + w.GlobalSet(steps) +
		g.small(3) + notZero + w.GlobalGet(steps) + w.Const(maxSteps) + lessThan + w.And
}

func (g *generator) statements(depth int) w.Code {
	code := w.GlobalGet(trail) + w.Const(31) + w.Mul + w.Const(g.Int32()) + w.Add + w.GlobalSet(trail)
	for range g.IntN(3) {
		code += g.statement(depth)
	}
	return code
}

func (g *generator) statement(depth int) w.Code {
	inner := func() w.Code { return g.statements(depth - 1) }
	switch g.IntN(8 + 4*min(depth, 1)) {
	case 0:
		return g.small(1023) + g.value(1) + w.Store
	case 1:
		return g.small(1023) + g.small(1023) + []w.Code{g.small(4095), w.Const(16)}[g.IntN(2)] +
			[]w.Code{w.MemoryCopy, w.MemoryFill}[g.IntN(2)]
	case 2:
		if label := g.IntN(len(g.labels) + 1); label < len(g.labels) && g.labels[len(g.labels)-1-label] {
			return g.small(3) + w.Eqz + w.BrIf(label)
		}
	case 3:
		return g.small(15) + w.Eqz + w.If(g.value(1)+w.Return)
	case 4:
		return w.Call(0) + w.Drop
	case 5, 6:
		return g.inFrame() + g.value(2) + g.access("\x36\x3a\x3b")
	case 8:
		return w.Block(g.nested(true, inner))
	case 9:
		return g.small(1) + w.If(g.nested(true, inner)+w.Else+g.nested(true, inner))
	case 10:
		return w.Loop(g.nested(false, inner) + g.mayRepeat() + w.BrIf(0))
	case 11:
		return w.Block(w.Block(g.small(3)+w.BrTable(0, 1, 0)) + g.nested(true, inner))
	}
	return g.value(2) + w.Set(g.IntN(locals))
}

// dispatch makes a loop such as Go's, with any jumps at all. A few have a shape that must be left as it is.
func (g *generator) dispatch() w.Code {
	segments := 1 + g.IntN(12)
	table := []int{0}
	for range g.IntN(2 * segments) {
		table = append(table, g.IntN(segments))
	}
	odd := g.IntN(10)
	if odd != 0 {
		slices.Sort(table)
	}
	outside := len(g.labels)
	g.labels = append(append(g.labels, false), slices.Repeat([]bool{odd == 1}, segments-1)...)
	code := w.Block(w.Get(pc) + w.BrTable(table...))
	for s := range segments {
		code += g.statements(1)
		loop := len(g.labels) - 1 - outside
		for range g.IntN(3) {
			to := g.IntN(len(table) + 2)
			jump := w.Const(int32(to)) + w.Set(pc)
			switch {
			case odd == 2:
				code += g.mayRepeat() + w.If(g.small(7)+w.Set(pc)+w.Br(loop+1))
			case table[min(to, len(table)-1)] > s && g.IntN(3) == 0:
				code += jump + w.Br(loop)
			default:
				code += g.mayRepeat() + w.If(jump+w.Br(loop+1))
			}
		}
		if g.labels = g.labels[:len(g.labels)-1]; s < segments-1 {
			code = w.Block(code)
		}
	}
	return w.Loop(code)
}

func TestRandomProgramsComputeTheSame(t *testing.T) {
	// The interpreter, on the original, is the reference for both engines.
	interpreter := newRig(t, wazero.NewRuntimeConfigInterpreter(), 300)
	compiler := newRig(t, wazero.NewRuntimeConfig(), 300)
	for seed := range uint64(400) {
		wasm := randomProgram(seed)
		plain := interpreter.start(t, wasm)
		metered := []api.Module{interpreter.start(t, rewrite(t, wasm)), compiler.start(t, rewrite(t, wasm))}
		for entry := range uint64(16) {
			want := call(t, plain.ExportedFunction("run"), entry)
			for engine, m := range metered {
				if got := call(t, m.ExportedFunction("run"), entry); got != want ||
					!bytes.Equal(memoryOf(m), memoryOf(plain)) {
					t.Fatalf("seed %d, engine %d: run(%d) = %d and %d unmetered, or their memories differ",
						seed, engine, entry, got, want)
				}
			}
		}
	}
}

func memoryOf(m api.Module) []byte {
	memory, _ := m.Memory().Read(0, m.Memory().Size())
	return memory
}

func TestAFrameMayEndWhereMemoryDoes(t *testing.T) {
	const store8, load8 = "\x3a\x00\x00", "\x2d\x00\x00"
	body := w.GlobalGet(0) + w.Set(1) + w.Get(0) + w.Set(1) +
		w.Get(1) + w.Const(5) + store8 + offsetFrom(1, 8) + w.Get(1) + load8 + w.Store +
		w.Const(0) + w.If(offsetFrom(1, 100)+w.Load+w.Drop) + offsetFrom(1, 8) + w.Load
	wasm := w.Module{
		Globals: 1, Funcs: []w.Func{{Name: "run", Params: w.I32, Results: w.I32, Locals: w.I32, Body: body}},
	}.Bytes()
	m := newRig(t, wazero.NewRuntimeConfig(), 300).start(t, rewrite(t, wasm))
	last := uint64(m.Memory().Size()) - 12
	if got := call(t, m.ExportedFunction("run"), last); got != 5 {
		t.Errorf("got %d from the last bytes of memory", got)
	}
	if _, err := m.ExportedFunction("run").Call(ctx, last+1); err == nil {
		t.Error("a frame reached past the end of memory")
	}
}
