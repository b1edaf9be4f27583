package sandbox

import (
	"bytes"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	w "github.com/brume-edge/brume/host/internal/actor/sandbox/wasmtest"
	"github.com/brume-edge/brume/internal/must"
)

const wasiModule = "wasi_snapshot_preview1"

var (
	spin  = w.Loop(w.Br(0))
	brief = Limits{Timeout: 20 * time.Millisecond}
)

// onBothEngines also runs a test as it would on a platform with no compiler.
func onBothEngines(t *testing.T, test func(*testing.T)) {
	t.Run("default", test)
	defer func() { newRuntimeConfig = wazero.NewRuntimeConfig }()
	newRuntimeConfig = wazero.NewRuntimeConfigInterpreter
	t.Run("interpreter", test)
}

// wantTimeout shortens the timeout only once the guest has started, which may be slow on a busy machine.
func wantTimeout(t *testing.T, m *Module, message []byte) {
	t.Helper()
	g, _ := start(t, m, patient)
	g.(*guest).limits.Timeout = brief.Timeout
	began := time.Now()
	_, err := g.Process(message)
	if took := time.Since(began); !errors.Is(err, abi.ErrTimeout) || took < brief.Timeout || took > 10*time.Second {
		t.Fatalf("after %v: %v", took, err)
	}
	must.Fail(t, err, "after 20ms", "raise the actor's timeout")
}

// forkBomb is a body for function f, which runs for ever with no loop and little stack.
func forkBomb(f int) w.Code {
	half := w.Get(0) + w.Const(1) + w.Sub + w.Call(f) + w.Drop
	return w.Get(0) + w.If(half+half) + done
}

func TestEndlessCalls(t *testing.T) {
	const large = 32 << 20
	modules := map[string]w.Module{
		"loop":        actor(spin + done),
		"no loop":     actor(forkBomb(0)),
		"memory.fill": actor(w.Loop(w.Consts(0, 1, large)+w.MemoryFill+w.Br(0)) + done),
		"memory.copy": actor(strings.Repeat(w.Consts(1, 0, large)+w.MemoryCopy, 5000) + done),
		"table.fill": actor(w.NullFunc + w.Const(1e6) + w.TableGrow + w.Drop +
			w.Loop(w.Const(0)+w.NullFunc+w.Const(1e6)+w.TableFill+w.Br(0)) + done),
		"memory.grow": actor(w.Loop(w.Const(9999)+w.MemoryGrow+w.Drop+w.Br(0)) + done),
		"random_get": actor(w.Loop(w.Consts(0, large)+w.Call(0)+w.Drop+w.Br(0))+done,
			importOf(wasiModule, "random_get")),
	}
	onBothEngines(t, func(t *testing.T) {
		for name, module := range modules {
			module.Pages = large/pageSize + 1
			t.Run(name, func(t *testing.T) { wantTimeout(t, compile(t, module.Bytes()), make([]byte, 100)) })
		}
	})
}

func TestGoSpinsOrSleeps(t *testing.T) {
	for _, word := range []string{"spin", "sleep"} {
		t.Run(word, func(t *testing.T) { wantTimeout(t, goGuest(t), say(word)) })
	}
}

func TestEndlessStart(t *testing.T) {
	starting := actor(done, w.Func{}, w.Func{Body: spin})
	starting.Start = 1
	for name, module := range map[string]w.Module{
		"start": starting, "_initialize": actor(done, w.Func{Name: exportInitialize, Body: spin}),
	} {
		if _, err := compile(t, module.Bytes()).NewGuest(brief, &host{}); !errors.Is(err, abi.ErrTimeout) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEndlessRecursion(t *testing.T) {
	const loadV128, storeV128, wide = "\xfd\x00\x00\x00", "\xfd\x0b\x00\x00", 2000
	var save, restore w.Code
	for i := range wide {
		save += w.Const(int32(i)) + loadV128 + w.Set(i)
		restore += w.Const(int32(i)) + w.Get(i) + storeV128
	}
	functions := map[string]w.Func{
		"tiny frames": {Body: w.Call(0)},
		"indirect":    {Body: w.Const(0) + w.CallIndirect(0)},
		"many locals": {Locals: strings.Repeat(w.V128, wide), Body: save + w.Call(0) + restore},
		"many operands": {
			Body: strings.Repeat(w.Consts(0, 0)+loadV128, wide) + w.Call(0) + strings.Repeat(storeV128, wide),
		},
	}
	onBothEngines(t, func(t *testing.T) {
		for name, f := range functions {
			g, _ := start(t, compile(t, actor(w.Call(0)+done, f).Bytes()), patient)
			_, err := g.Process(nil)
			must.Fail(t, err, "stack overflow")
			if size := g.(*guest).process.stackSize(); size == 0 || size > 3*maxStack {
				t.Errorf("%s: the stack grew to %d bytes", name, size)
			}
		}
	})
}

// The guest spins until five collections have ended.
func TestCollectorRunsBesideASpinningGuest(t *testing.T) {
	const stop = 512
	module := actor(w.Consts(1, 0, 0)+w.Call(0)+w.Loop(w.Const(stop)+w.Load+w.Eqz+w.BrIf(0))+done,
		importOf(importBrume, "log"))
	g, h := start(t, compile(t, module.Bytes()), patient)
	h.onLog = func() {
		flag := &g.(*guest).memory.bytes[stop]
		go func() {
			for range 5 {
				runtime.GC()
			}
			*flag = 1
		}()
	}
	if _, err := g.Process(nil); err != nil {
		t.Fatal(err)
	}
}

func TestEachCallHasItsOwnTime(t *testing.T) {
	g, _ := start(t, compile(t, actor(w.Consts(1, 0, 0)+w.Call(0)+done, importOf(importBrume, "log")).Bytes()), patient)
	g.(*guest).began -= time.Hour
	if _, err := g.Process(nil); err != nil {
		t.Fatal(err)
	}
}

func TestMemoryLimitIsEachGuestsOwn(t *testing.T) {
	// It grows by as many pages as the message has bytes, and traps if it can't.
	m := compile(t, actor(w.Get(0)+w.MemoryGrow+w.Const(1)+w.Add+w.Eqz+w.If(w.Unreachable)+done).Bytes())
	small, _ := start(t, m, Limits{Memory: 16 * pageSize})
	large, _ := start(t, m, Limits{Memory: 17 * pageSize})
	if _, err := large.Process(make([]byte, 16)); err != nil {
		t.Error(err)
	}
	_, err := small.Process(make([]byte, 16))
	must.Fail(t, err, "out of memory (limit 1 MiB); raise the actor's memory")
	_, err = large.Process(make([]byte, 2<<20))
	must.Fail(t, err, "out of memory")
}

func TestGuestMemoryIsCounted(t *testing.T) {
	before := GuestMemory()
	g, _ := start(t, compile(t, actor(w.Get(0)+w.MemoryGrow+w.Const(1)+w.Add+w.Eqz+w.If(w.Unreachable)+done).Bytes()),
		Limits{})
	started := GuestMemory()
	select {
	case <-Resized():
	default:
	}
	if _, err := g.Process(make([]byte, 32)); err != nil ||
		GuestMemory()-started != 32*pageSize || len(Resized()) != 1 {
		t.Errorf("32 pages count as %d bytes, with %d notices: %v", GuestMemory()-started, len(Resized()), err)
	}
	if g.Close(); GuestMemory() != before {
		t.Errorf("%d bytes are left", GuestMemory()-before)
	}
}

func TestMemoryOnTheHeapKeepsItsBytes(t *testing.T) {
	m := linearMemory{limit: 10 * pageSize}
	m.Reallocate(pageSize)[5] = 1
	if grown := m.Reallocate(10 * pageSize); grown[5] != 1 || bytes.Count(grown, []byte{0}) != 10*pageSize-1 {
		t.Error("the bytes changed")
	}
	if m.Reallocate(11*pageSize) != nil {
		t.Error("it grew past its limit")
	}
}

// growTable traps unless a large table.grow fails.
var growTable = w.NullFunc + w.Const(1<<20) + w.TableGrow + w.Const(1) + w.Add + w.If(w.Unreachable) + done

func TestTablesAreBounded(t *testing.T) {
	g, _ := start(t, compile(t, actor(growTable).Bytes()), patient)
	if _, err := g.Process(nil); err != nil {
		t.Error(err)
	}
}

func TestUnmeteredModules(t *testing.T) {
	const tryTable = "\x1f\x40\x00\x0b" // exception handling, which the meter doesn't know
	var log bytes.Buffer
	m, err := New(Options{Log: logTo(&log)}).Compile(actor(tryTable + growTable).Bytes())
	if err != nil || !strings.Contains(log.String(), "can't be metered") {
		t.Fatalf("got %v and the log %q", err, &log)
	}
	g, _ := start(t, m, patient)
	if _, err := g.Process(nil); err != nil {
		t.Error(err)
	}
	wantTimeout(t, compile(t, actor(tryTable+spin+done).Bytes()), nil)
	wantTimeout(t, compile(t, actor(tryTable+forkBomb(0)).Bytes()), make([]byte, 100))

	starting := actor(tryTable+done, w.Func{}, w.Func{Body: spin})
	starting.Start = 1
	if _, err := compile(t, starting.Bytes()).NewGuest(brief, &host{}); !errors.Is(err, abi.ErrTimeout) {
		t.Errorf("an endless start gave %v", err)
	}
}
