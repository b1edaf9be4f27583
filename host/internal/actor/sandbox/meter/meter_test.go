package meter_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/brume-edge/brume/host/internal/actor/sandbox/meter"
	w "github.com/brume-edge/brume/host/internal/actor/sandbox/wasmtest"
)

// running returns a module whose export "run" has two locals, the first its argument.
func running(body w.Code) []byte {
	return w.Module{
		Globals: 1, Pages: 16, Funcs: []w.Func{{Name: "run", Params: w.I32, Results: w.I32, Locals: w.I32, Body: body}},
	}.Bytes()
}

func sections(s ...string) []byte { return []byte(meter.Header + strings.Join(s, "")) }

func TestRefusals(t *testing.T) {
	oneType, oneFunction := w.Section(1, "\x01\x60\x00\x00"), w.Section(3, "\x01\x00")
	for _, c := range []struct {
		want string
		wasm []byte
	}{
		// Each of these would be valid once the meter had made its additions.
		{"no global 1", running(w.Const(1<<30) + w.GlobalSet(1) + w.Const(0))},
		{"no local 2", running(w.Get(2))},
		{"no function 1", running(w.Call(1))},
		{"no type 1", running(w.Const(0) + w.CallIndirect(1))},
		{"no such type", running("\x02\x01" + w.Const(0) + "\x0b")},
		{"no global 0", sections(w.Section(7, "\x01\x01g\x03\x00"))},
		{"reserved", w.Module{
			Funcs: []w.Func{{From: meter.ImportModule, Name: meter.ImportName, Results: w.I32}},
		}.Bytes()},
		{"reserved", w.Module{Funcs: []w.Func{{Name: meter.StartExport}}}.Bytes()},
		{"start function", w.Module{Start: 1, Funcs: []w.Func{{}, {Params: w.I32}}}.Bytes()},
		// Each of these would have the runtime allocate gigabytes.
		{"too many locals", sections(oneType, oneFunction, w.Section(10, "\x01\x08\x01\xff\xff\xff\xff\x0f\x7f\x0b"))},
		{"a table has 100000000 elements", sections(w.Section(4, "\x01\x70\x00"+w.U32(1e8)))},
		{"cut short", sections(w.Section(1, w.U32(-1)))},
		{"cut short", sections(w.Section(11, "\x01\x01"+w.U32(-1)))},

		{"out of order", sections(oneFunction, oneType)},
		{"after its end", running("\x0b" + w.Const(0))},
	} {
		if _, err := meter.Rewrite(c.wasm); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestUnknownInstructions(t *testing.T) {
	for name, code := range map[string]w.Code{
		"tail call":     "\x12\x00",
		"atomic":        "\xfe\x03\x00",
		"relaxed SIMD":  "\xfd\x80\x02",
		"padded SIMD":   "\xfd\x8b\x00\x00\x00",
		"second memory": "\x3f\x01",
	} {
		if _, err := meter.Rewrite(running(code)); !errors.Is(err, meter.ErrUnknown) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// TestFuelFollowsWork checks that no way of doing much gets by on little fuel.
func TestFuelFollowsWork(t *testing.T) {
	const fuel = 1000
	countDown := w.Get(0) + w.Const(1) + w.Sub + w.Set(0) + w.Get(0)
	filler := strings.Repeat(w.Get(0)+w.Drop, fuel)
	for name, body := range map[string]w.Code{
		"long loop":     w.Loop(filler + countDown + w.BrIf(0)),
		"long function": w.Get(0) + w.If(countDown+w.Call(0)+w.Drop) + filler,
		"dispatch": w.Loop(w.Block(w.Block(w.Get(1)+w.BrTable(0, 1))+filler) +
			countDown + w.If(w.Const(0)+w.Set(1)+w.Br(1))),
		"memory.fill":       strings.Repeat(w.Consts(0, 0, 5*fuel)+w.MemoryFill, 100),
		"memory.copy":       w.Const(5*fuel) + w.Set(1) + strings.Repeat(w.Consts(0, 0)+w.Get(1)+w.MemoryCopy, 100),
		"table.grow":        strings.Repeat(w.NullFunc+w.Const(5*fuel)+w.TableGrow+w.Drop, 100),
		"short memory.fill": w.Loop(strings.Repeat(w.Consts(0, 0, 1024)+w.MemoryFill, 5) + countDown + w.BrIf(0)),
	} {
		r := newRig(t, wazero.NewRuntimeConfig(), fuel)
		call(t, r.start(t, rewrite(t, running(body+w.Const(0)))).ExportedFunction("run"), 100)
		if r.refuels < 100 {
			t.Errorf("%s: %d refuels for 100 steps that each need one", name, r.refuels)
		}
	}
}

func TestJumpsForwardsAreFree(t *testing.T) {
	const segments = 50
	table := make([]int, segments)
	for s := range table {
		table[s] = s
	}
	code := w.Get(1) + w.BrTable(table...)
	for s := 1; s < segments; s++ {
		code = w.Block(code) + w.Const(int32(s)) + w.Set(1) + w.Br(segments-s)
	}
	r := newRig(t, wazero.NewRuntimeConfig(), 0)
	if got := call(t, r.start(t, rewrite(t, running(w.Loop(w.Block(code))+w.Get(1)))).ExportedFunction("run"),
		0); got != segments-1 || r.refuels != 1 {
		t.Errorf("ended in segment %d after %d countdowns, want %d after 1", got, r.refuels, segments-1)
	}
}

// TestFunctionReferencesMove calls, through the table, a function that was named in each possible way.
func TestFunctionReferencesMove(t *testing.T) {
	const end, tableSet, tableInit = "\x0b", "\x26\x00", "\xfc\x0c"
	ref := w.RefFunc(1) + end
	place := func(segment int) w.Code {
		return w.Consts(int32(segment), 0, 1) + tableInit + w.U32(segment) + "\x00"
	}
	run := "\x00" + place(1) + place(5) + w.Const(3) + w.RefFunc(1) + tableSet +
		w.Const(7) + w.GlobalGet(0) + tableSet +
		w.Const(0) + w.Get(0) + w.CallIndirect(0) + end
	wasm := sections(
		w.Section(1, "\x01\x60\x01\x7f\x01\x7f"),
		w.Section(3, "\x02\x00\x00"),
		w.Section(4, "\x01\x70\x00\x08"),
		w.Section(6, "\x01\x70\x00"+ref),
		w.Section(7, "\x01\x03run\x00\x00"),
		w.Section(9, "\x08"+
			"\x00"+w.Const(0)+end+"\x01\x01"+"\x01\x00\x01\x01"+"\x02\x00"+w.Const(2)+end+
			"\x00\x01\x01"+"\x03\x00\x01\x01"+
			"\x04"+w.Const(4)+end+"\x01"+ref+"\x05\x70\x01"+ref+"\x06\x00"+w.Const(6)+end+"\x70\x01"+
			ref+"\x07\x70\x01"+ref),
		w.Section(10, "\x02"+w.U32(len(run))+run+"\x04\x00"+w.Const(42)+end))
	f := newRig(t, wazero.NewRuntimeConfig(), 1000).start(t, rewrite(t, wasm)).ExportedFunction("run")
	for element := range uint64(8) {
		if got := call(t, f, element); got != 42 {
			t.Errorf("element %d gave %d", element, got)
		}
	}
}

func TestDataStaysWhereItWas(t *testing.T) {
	segment := func(address int32, data string) string {
		return "\x00" + w.Const(address) + "\x0b" + w.U32(len(data)) + data
	}
	memory, apart := w.Section(5, "\x01\x00\x01"), segment(3, "ab")+segment(9, "cd")+segment(5000, "ef")
	r := newRig(t, wazero.NewRuntimeConfig(), 0)
	for name, wasm := range map[string][]byte{
		"in order":     sections(memory, w.Section(11, "\x03"+apart)),
		"out of order": sections(memory, w.Section(11, "\x04"+apart+segment(6, "XYZ"))),
		"overlapping":  sections(memory, w.Section(11, "\x04"+apart+segment(2, "XYZ"))),
		"counted":      sections(memory, w.Section(12, "\x04"), w.Section(11, "\x04"+apart+"\x01\x02gh")),
	} {
		if !bytes.Equal(memoryOf(r.start(t, wasm)), memoryOf(r.start(t, rewrite(t, wasm)))) {
			t.Errorf("%s: the memories differ", name)
		}
	}
}

func FuzzRewrite(f *testing.F) {
	for seed := range uint64(6) {
		f.Add(randomProgram(seed))
	}
	f.Add(running(w.Loop(w.Block(w.Block(w.Get(1)+w.BrTable(0, 1)))+w.Const(0)+w.Set(1)+w.Br(0)) + w.Const(0)))
	f.Add(running(w.Const(0) + "\xfd\x00\x00\x00\xfd\x80\x01\xfd\x15\x03" + w.NullFunc +
		w.Const(1) + w.TableGrow + w.Add))
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	validate := func(wasm []byte) error {
		compiled, err := runtime.CompileModule(ctx, wasm)
		if err == nil {
			compiled.Close(ctx)
		}
		return err
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		metered, err := meter.Rewrite(wasm)
		if err != nil {
			return // wazero isn't asked: it allocates whatever a bad length says
		}
		if err := validate(metered); err != nil && validate(withoutCustomSections(wasm)) == nil {
			t.Fatalf("a valid module became invalid: %v", err)
		}
	})
}

// withoutCustomSections takes a module whose sections are whole.
func withoutCustomSections(wasm []byte) []byte {
	out := []byte(meter.Header)
	for rest := wasm[len(out):]; len(rest) > 0; {
		size, n := binary.Uvarint(rest[1:])
		end := 1 + n + int(size)
		if rest[0] != 0 {
			out = append(out, rest[:end]...)
		}
		rest = rest[end:]
	}
	return out
}

func TestDeeplyNestedJumpsAreStillMetered(t *testing.T) {
	// Each of the later segments may jump back to its mirror image, so the loops nest 20 deep.
	const segments = 40
	table := make([]int, segments)
	for s := range table {
		table[s] = s
	}
	code := w.Get(1) + w.BrTable(table...)
	for s := range segments {
		code = w.Block(code)
		if s >= segments/2 {
			code += w.Get(0) +
				w.If(w.Get(0)+w.Const(1)+w.Sub+w.Set(0)+w.Const(int32(segments-1-s))+w.Set(1)+w.Br(segments-s))
		}
	}
	r := newRig(t, wazero.NewRuntimeConfig(), 0)
	if got := call(t, r.start(t, rewrite(t, running(w.Loop(code)+w.Get(1)))).ExportedFunction("run"),
		100); got != segments/2-1 || r.refuels < 100 {
		t.Errorf("the last of 100 jumps was to %d, with %d countdowns", got, r.refuels)
	}
}
