package sandbox

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	w "github.com/brume-edge/brume/host/internal/actor/sandbox/wasmtest"
	"github.com/brume-edge/brume/internal/must"
)

// A caller's memory starts with "hitmiss". Its reply is an import's result and the 12 bytes at out.
const out = 108

func caller(name string, arguments w.Code) w.Module {
	f := importOf(importBrume, name)
	call := arguments + w.Call(0)
	if f.Results != "" {
		call = w.Const(out-4) + call + w.Store
	}
	module := actor(call+w.Consts(out-8, 16)+w.Store+w.Const(out-8), f)
	module.Data = "hitmiss"
	return module
}

func TestImports(t *testing.T) {
	for _, c := range []struct {
		name      string
		arguments w.Code
		heard     string
		result    int32
		out       string
	}{
		{"get", w.Consts(1, 2, 0, 3, out, 5), "get {1 2} hit", 5, "value"},
		{"get", w.Consts(1, 2, 0, 3, out, 4), "get {1 2} hit", 5, ""},
		{"get", w.Consts(1, 2, 3, 4, out, 12), "get {1 2} miss", -1, ""},
		{"put", w.Consts(1, 2, 0, 3, 3, 4), "put {1 2} hit miss", 0, ""},
		{"delete", w.Consts(1, 2, 0, 3), "delete {1 2} hit", 0, ""},
		{"scan", w.Consts(1, 2, 0, 3, 1, out, 12), "scan {1 2} hit true", 12, "\x03\x00\x00\x00hitvalue"},
		{"scan", w.Consts(1, 2, 0, 3, 0, out, 11), "scan {1 2} hit false", 12, ""},
		{"scan", w.Consts(1, 2, 3, 4, 0, out, 12), "scan {1 2} miss false", -1, ""},
		{"parse", w.Consts(3, 0, 3, out, 12), "parse 3 hit", 5, "value"},
		{"parse", w.Consts(3, 3, 4, out, 12), "parse 3 miss", -1, ""},
		{"zone_offset", w.Consts(0, 3) + w.Const64(-1<<40), "zone hit -1099511627776", -3600, ""},
		{"zone_offset", w.Consts(3, 4) + w.Const64(0), "zone miss 0", math.MinInt32, ""},
		{"log", w.Consts(3, 3, 4), "log 3 miss", 0, ""},
	} {
		g, h := start(t, compile(t, caller(c.name, c.arguments).Bytes()), patient)
		h.entries["hit"] = []byte("value")
		reply, err := g.Process(nil)
		must.OK(t, err)
		result, out := int32(binary.LittleEndian.Uint32(reply)), strings.TrimRight(string(reply[4:]), "\x00")
		if !slices.Equal(h.heard, []string{c.heard}) || result != c.result || out != c.out {
			t.Errorf("heard %q and gave %d, %q; want %q, %d, %q", h.heard, result, out, c.heard, c.result, c.out)
		}
	}
}

func TestImportErrorsEndTheCall(t *testing.T) {
	for _, name := range []string{"get", "put", "delete", "scan"} {
		zeros := make([]int32, len(importOf(importBrume, name).Params))
		g, h := start(t, compile(t, caller(name, w.Consts(zeros...)).Bytes()), patient)
		h.err = errors.New("the disk failed")
		if _, err := g.Process(nil); !errors.Is(err, h.err) || err.Error() != "the disk failed\n  in brume_process" {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestImportsCheckEverySpan(t *testing.T) {
	spans := map[string][]int{
		"get": {2, 4}, "put": {2, 4}, "delete": {2}, "scan": {2, 5}, "parse": {1, 3}, "zone_offset": {0}, "log": {1},
	}
	for name, places := range spans {
		for _, place := range places {
			for _, bad := range [][]int32{{pageSize, 1}, {1, pageSize}, {-1, 2}, {2, -1}} {
				arguments := make([]int32, len(importOf(importBrume, name).Params))
				copy(arguments[place:], bad)
				code := w.Consts(arguments...)
				if name == "zone_offset" {
					code = w.Consts(bad...) + w.Const64(0)
				}
				g, h := start(t, compile(t, caller(name, code).Bytes()), patient)
				_, err := g.Process(nil)
				must.Fail(t, err, name+"'s ", "is out of range")
				if len(h.heard) > 0 {
					t.Errorf("the host heard %q", h.heard)
				}
			}
		}
	}
}

func TestBadReplies(t *testing.T) {
	withLength := func(address, length int32) w.Module {
		return actor(w.Consts(address, length) + w.Store + w.Const(address))
	}
	badBuffer := func(address int32) w.Module {
		m := actor(done)
		m.Funcs[1].Body = w.Const(address)
		return m
	}
	oversized := withLength(0, abi.MaxReply+1)
	oversized.Pages = abi.MaxReply/pageSize + 1
	for _, c := range []struct {
		module w.Module
		want   string
	}{
		{actor(w.Const(-2)), "the reply is out of range"},
		{actor(w.Const(pageSize - 3)), "the reply is out of range"},
		{withLength(pageSize-8, 5), "the reply is out of range: 5 bytes at address 65532, in a memory of 64 KiB"},
		{withLength(0, -1), "the limit is 64 MiB"},
		{oversized, "the limit is 64 MiB"},
		{badBuffer(pageSize - 24), "the buffer from brume_buffer is out of range"},
		{badBuffer(-8), "the buffer from brume_buffer is out of range"},
	} {
		g, _ := start(t, compile(t, c.module.Bytes()), Limits{})
		_, err := g.Process(say(""))
		must.Fail(t, err, c.want)
	}
}

func TestOutputFloods(t *testing.T) {
	// One fd_write names a megabyte 100,000 times.
	flood := func(character int32) *Module {
		const list, text, size = 1 << 16, 1 << 20, 1 << 20
		module := actor(w.Consts(text, character, size)+w.MemoryFill+
			w.Consts(list, text)+w.Store+w.Consts(list+4, size)+w.Store+
			w.Const(8)+w.Set(0)+w.Loop(w.Get(0)+w.Const(list)+w.Add+w.Consts(list, 8)+w.MemoryCopy+
			w.Get(0)+w.Const(8)+w.Add+w.Set(0)+w.Get(0)+w.Const(800_000)+w.Sub+w.BrIf(0))+
			w.Loop(w.Consts(2, list, 100_000, 0)+w.Call(0)+w.Drop+w.Br(0))+done, importOf(wasiModule, "fd_write"))
		module.Pages = 32
		return compile(t, module.Bytes())
	}
	wantTimeout(t, flood('\n'), nil)
	wantTimeout(t, flood('x'), nil)

	g, h := start(t, compile(t, actor(done).Bytes()), patient)
	stderr := &g.(*guest).stderr
	for range 1000 {
		_, _ = stderr.Write([]byte("panic: " + strings.Repeat("x", 3*maxLine) + "\n"))
	}
	if line, kept := len(h.heard[0])-len("log 2 "), len(g.(*guest).report.crash); line != maxLine ||
		kept != maxCrashLines {
		t.Errorf("logged a line of %d bytes, and kept %d lines", line, kept)
	}
}
