package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"weak"

	"github.com/brume-edge/brume/host/internal/actor/sandbox/meter"
	w "github.com/brume-edge/brume/host/internal/actor/sandbox/wasmtest"
	"github.com/brume-edge/brume/internal/must"
)

func TestUnusableFiles(t *testing.T) {
	changed := func(change func(*w.Module)) []byte {
		m := actor(done)
		change(&m)
		return m.Bytes()
	}
	whole := actor(done).Bytes()
	for _, c := range []struct {
		wasm          []byte
		cause, remedy string
	}{
		{nil, "is empty", "brume build"},
		{[]byte("package main\n"), `not WebAssembly: it begins with "package main\n"`, "brume build"},
		{[]byte("\x00asm\x0d\x00\x01\x00"), "component", "wasip1"},
		{[]byte("\x00asm"), "damaged", "copy it again"},
		{whole[:len(whole)/2], "cut short", "copy it again"},
		{actor(w.Add).Bytes(), "not valid", "build it again"},
		{actor(w.Get(0) + "\x12\x00").Bytes(), "tail-call", "WebAssembly 2.0"},
		{changed(func(m *w.Module) { m.Funcs[3].Name = "brume_abi_2" }), "ABI version 2", "upgrade Brume"},
		{changed(func(m *w.Module) { m.Funcs[3].Name = "" }), "doesn't export the function brume_abi_1", "SDK"},
		{changed(func(m *w.Module) { m.Funcs[0].Name = "" }), "doesn't export the function brume_process", "SDK"},
		{changed(func(m *w.Module) { m.Funcs[1].Params = w.I64 }),
			"brume_buffer has the type (i64) -> i32, not (i32) -> i32", "SDK"},
		{changed(func(m *w.Module) { m.HideMemory = true }), "doesn't export its memory", "SDK"},
		{actor(done, w.Func{Name: "_start"}).Bytes(), "is a command", "-buildmode=c-shared"},
		{actor(done, w.Func{From: "env", Name: "sin"}).Bytes(), `imports "sin" from "env"`, "define that function"},
		{actor(done, w.Func{From: "brume", Name: "fly"}).Bytes(), `imports "fly" from "brume"`, "upgrade Brume"},
		{actor(done, w.Func{From: "brume", Name: "log"}).Bytes(), "the type (), not (i32, i32, i32)", "SDK"},
		{[]byte(meter.Header + w.Section(2, "\x01\x03env\x06memory\x02\x00\x01")),
			`"memory" from "env" is not a function`, "--import-memory"},
	} {
		_, err := New(Options{}).Compile(c.wasm)
		must.Fail(t, err, c.cause, c.remedy)
	}
	_, err := compile(t, changed(func(m *w.Module) { m.Pages = 32 })).NewGuest(Limits{Memory: 1 << 20}, &host{})
	must.Fail(t, err, "needs 2 MiB of memory to start, and the limit is 1 MiB", "raise the actor's memory")
}

func TestGoCommand(t *testing.T) {
	_, err := New(Options{}).Compile(w.Go(t, "./testdata/guest"))
	must.Fail(t, err, "is a command", "-buildmode=c-shared")
}

func TestEqualModulesAreSharedWhileInUse(t *testing.T) {
	s := New(Options{})
	modules := make([]*Module, 8)
	var wg sync.WaitGroup
	for i := range modules {
		wg.Go(func() {
			var err error
			if modules[i], err = s.Compile(actor(done).Bytes()); err != nil {
				t.Error(err)
				return
			}
			g, err := modules[i].NewGuest(patient, &host{})
			if err == nil {
				_, err = g.Process(nil)
				g.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if len(slices.Compact(slices.Clone(modules))) != 1 {
		t.Error("the module was compiled more than once")
	}
	unused := weak.Make(modules[0])
	clear(modules)
	runtime.GC()
	if unused.Value() != nil {
		t.Error("an unused module was kept")
	}
	runtime.KeepAlive(s)
}

func TestGuestsOutliveTheSandbox(t *testing.T) {
	s := New(Options{})
	m, err := s.Compile(actor(done).Bytes())
	must.OK(t, err)
	g, _ := start(t, m, patient)
	s.Close()
	runtime.GC()
	if _, err := g.Process(nil); err != nil {
		t.Error(err)
	}
	_, err = s.Compile(actor(done).Bytes())
	must.Fail(t, err, "closed")
}

// footprint returns the bytes that are resident or, where the system doesn't say, in Go's heap.
func footprint() int {
	debug.FreeOSMemory()
	var size, resident int
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &size, &resident); err == nil {
		return resident * os.Getpagesize()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func wantFlat(t *testing.T, round func()) {
	t.Helper()
	round()
	before := footprint()
	for range 3 {
		round()
	}
	if grown := footprint() - before; grown > 12<<20 {
		t.Errorf("memory grew by %s", formatSize(int64(grown)))
	}
}

func TestManyCalls(t *testing.T) {
	g, _ := start(t, goGuest(t), patient)
	message := append(say("hello"), make([]byte, 16<<10)...)
	wantFlat(t, func() {
		for range 5000 {
			if _, err := g.Process(message); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestManyTraps(t *testing.T) {
	wantFlat(t, func() {
		for range 25 {
			g, _ := start(t, goGuest(t), patient)
			if _, err := g.Process(say("panic")); err == nil {
				t.Fatal("no trap")
			}
			g.Close()
		}
	})
}

func TestCallsDoNotAllocate(t *testing.T) {
	if Interpreted() {
		t.Skip("the interpreter allocates its frames")
	}
	g, _ := start(t, compile(t, actor(done).Bytes()), patient)
	message := say("")
	if n := testing.AllocsPerRun(100, func() { _, _ = g.Process(message) }); n != 0 {
		t.Errorf("a call allocates %v times", n)
	}
}
