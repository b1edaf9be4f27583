package sandbox

import (
	"bytes"
	"fmt"
	"log/slog"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	w "github.com/brume-edge/brume/host/internal/actor/sandbox/wasmtest"
	"github.com/brume-edge/brume/internal/must"
)

// In an assembled actor, messages go to bufferAt, and the zeros at emptyReply are a reply.
const (
	bufferAt   = 1024
	emptyReply = 1000
)

// actor returns a module whose brume_process runs body, which must leave a reply's address.
// The given functions come first, and brume_process is the next.
func actor(body w.Code, funcs ...w.Func) w.Module {
	return w.Module{Funcs: append(funcs,
		w.Func{Name: exportProcess, Params: w.I32, Results: w.I32, Body: body},
		w.Func{Name: exportBuffer, Params: w.I32, Results: w.I32, Body: w.Const(bufferAt)},
		w.Func{Name: exportConfigure, Params: w.I32, Results: w.I32, Body: w.Const(emptyReply)},
		w.Func{Name: "brume_abi_1"},
	)}
}

var done = w.Const(emptyReply)

func importOf(from, name string) w.Func {
	functions, _ := hostFunctions()
	f := functions[importName{from, name}]
	return w.Func{From: from, Name: name, Params: string(f.params), Results: string(f.results)}
}

func compile(t testing.TB, wasm []byte) *Module {
	t.Helper()
	m, err := New(Options{}).Compile(wasm)
	must.OK(t, err)
	return m
}

func start(t testing.TB, m *Module, limits Limits) (abi.Guest, *host) {
	t.Helper()
	h := &host{entries: map[string][]byte{}}
	g, err := m.NewGuest(limits, h)
	must.OK(t, err)
	t.Cleanup(g.Close)
	return g, h
}

var compiledGo *Module

// goGuest builds and compiles testdata/guest once.
func goGuest(t testing.TB) *Module {
	if compiledGo == nil {
		compiledGo = compile(t, w.Go(t, "./testdata/guest", "-buildmode=c-shared"))
	}
	return compiledGo
}

// say returns a message for the guests in testdata.
func say(word string) []byte { return append([]byte(word), make([]byte, 32-len(word))...) }

func logTo(out *bytes.Buffer) *slog.Logger { return slog.New(slog.NewTextHandler(out, nil)) }

// host is an abi.Imports that notes the first things it is asked.
type host struct {
	entries map[string][]byte
	heard   []string
	err     error
	onLog   func()
}

func (h *host) note(format string, args ...any) {
	if len(h.heard) < 100 {
		h.heard = append(h.heard, fmt.Sprintf(format, args...))
	}
}

func (h *host) Get(c abi.Collection, entry []byte) ([]byte, bool, error) {
	h.note("get %v %s", c, entry)
	value, ok := h.entries[string(entry)]
	return value, ok, h.err
}

func (h *host) Put(c abi.Collection, entry, value []byte) error {
	h.note("put %v %s %s", c, entry, value)
	return h.err
}

func (h *host) Delete(c abi.Collection, entry []byte) error {
	h.note("delete %v %s", c, entry)
	return h.err
}

func (h *host) Scan(c abi.Collection, from []byte, reverse bool) ([]byte, []byte, bool, error) {
	h.note("scan %v %s %v", c, from, reverse)
	value, ok := h.entries[string(from)]
	return from, value, ok, h.err
}

func (h *host) Parse(as uint32, text []byte) ([]byte, bool) {
	h.note("parse %d %s", as, text)
	value, ok := h.entries[string(text)]
	return value, ok
}

func (h *host) ZoneOffset(zone []byte, at int64) (int32, bool) {
	h.note("zone %s %d", zone, at)
	return -3600, h.entries[string(zone)] != nil
}

func (h *host) Log(level uint32, message []byte) {
	h.note("log %d %s", level, message)
	if h.onLog != nil {
		h.onLog()
	}
}
