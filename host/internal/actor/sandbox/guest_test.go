package sandbox

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	w "github.com/brume-edge/brume/host/internal/actor/sandbox/wasmtest"
	"github.com/brume-edge/brume/internal/must"
)

var patient = Limits{Memory: 64 << 20, Timeout: time.Minute}

func TestGoGuest(t *testing.T) {
	t.Setenv("SECRET", "x")
	g, h := start(t, goGuest(t), patient)
	description, err := g.Configure([]byte("set-up"))
	must.OK(t, err)
	replies := map[string]string{"hello": "hello", "print": "print", "look": "false", "nap": "true", "deep": "1500"}
	if !Interpreted() {
		replies["deeper"] = "20000"
	}
	for word, want := range replies {
		if reply, err := g.Process(say(word)); err != nil || string(reply) != want {
			t.Errorf("%s: got %q, %v; want %q", word, reply, err, want)
		}
	}
	if want := []string{"log 1 one", "log 1 two", "log 2 three"}; !slices.Equal(h.heard, want) {
		t.Errorf("heard %q, want %q", h.heard, want)
	}
	g.Close()
	if string(description) != "set-up" {
		t.Errorf("the description is %q", description)
	}
	_, err = g.Process(say("hello"))
	must.Fail(t, err, "closed")
}

func TestGoTraps(t *testing.T) {
	for word, want := range map[string]string{
		"panic": "panic: runtime error: index out of range [5] with length 0\n  in main.(*press).stroke\n" +
			"  in main.obey\n  in main.process",
		"exit":    "exited with status 3\n  in syscall.Exit\n  in os.Exit\n  in main.obey",
		"hoard":   "out of memory (limit 64 MiB); raise the actor's memory\n  in main.obey",
		"recurse": "stack overflow",
	} {
		t.Run(word, func(t *testing.T) {
			g, _ := start(t, goGuest(t), patient)
			message := say(word)
			_, err := g.Process(message)
			if err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("got:\n%v\nwant:\n%s", err, want)
			}
			if cursor := binary.LittleEndian.Uint32(message[abi.CursorOffset:]); cursor != 7 {
				t.Errorf("the cursor is %d, want 7", cursor)
			}
			_, err = g.Process(say("hello"))
			must.Fail(t, err, "failed earlier")
		})
	}
}

func TestCGuest(t *testing.T) {
	m := compile(t, w.C(t, "testdata/guest.c", "-O1"))
	depths := map[string]uint32{"d": 1900}
	if !Interpreted() {
		depths["D"] = 50000
	}
	for word, want := range depths {
		g, _ := start(t, m, patient)
		if reply, err := g.Process(say(word)); err != nil || binary.LittleEndian.Uint32(reply) != want {
			t.Errorf("recursing %d deep gave %v, %v", want, reply, err)
		}
	}
	for word, want := range map[string][]string{
		"t": {"unreachable", "\n  in check_pressure\n  in brume_process"},
		"r": {"stack overflow", "\n  in descend"},
	} {
		g, _ := start(t, m, patient)
		_, err := g.Process(say(word))
		must.Fail(t, err, want...)
	}
}

func TestRustPanic(t *testing.T) {
	g, h := start(t, compile(t, w.Rust(t, "testdata/guest.rs", "-O")), patient)
	_, err := g.Process(say(""))
	must.Fail(t, err,
		"guest.rs:10:5: index out of bounds: the len is 3 but the index is 32\n  in guest::stroke\n  in brume_process")
	if len(h.heard) > 0 {
		t.Errorf("the reason for the trap was logged: %q", h.heard)
	}
}

func TestReasonIsOnePrintableLineOfThisCall(t *testing.T) {
	module := actor(w.Get(0)+w.Const(1)+w.And+w.If(w.Consts(levelTrap, 0, 9)+w.Call(0))+
		w.Get(0)+w.Const(2)+w.And+w.If(w.Unreachable)+done, importOf(importBrume, "log"))
	module.Data = "a\nb\x1b[2J\xffc"
	m := compile(t, module.Bytes())

	g, _ := start(t, m, patient)
	_, err := g.Process(make([]byte, 3))
	must.Fail(t, err, "a b [2J\ufffdc\n  in brume_process")

	g, _ = start(t, m, patient)
	if _, err := g.Process(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	_, err = g.Process(make([]byte, 2))
	must.Fail(t, err, "unreachable")
}

func TestDemangle(t *testing.T) {
	for name, want := range map[string]string{
		"_ZN5press6stroke17h0123456789abcdefE": "press::stroke",
		"_ZN45_$LT$press..Die$u20$as$u20$core..ops..Add$GT$3add17h0123456789abcdefE": "<press::Die as " +
			"core::ops::Add>::add",
		"press::stroke::h0123456789abcdef":       "press::stroke",
		"_RNvNtCs1a2B_4core9panicking9panic_fmt": "core::panicking::panic_fmt",
		"_RNvCs1a2B_7___rustc12___rust_abort":    "__rustc::__rust_abort",
		"core[8d3a1f]::option::unwrap_failed":    "core::option::unwrap_failed",
		"_ZN99short":                             "_ZN99short",
		"main.process":                           "main.process",
	} {
		if got := demangle(name); got != want {
			t.Errorf("demangle(%q) = %q, want %q", name, got, want)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	for name, m := range map[string]*Module{"empty": compile(b, actor(done).Bytes()), "go": goGuest(b)} {
		b.Run(name, func(b *testing.B) {
			g, _ := start(b, m, patient)
			message := say("hello")
			b.ReportAllocs()
			for b.Loop() {
				if _, err := g.Process(message); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkNewGoGuest(b *testing.B) {
	m := goGuest(b)
	b.ReportAllocs()
	for b.Loop() {
		g, err := m.NewGuest(patient, &host{})
		must.OK(b, err)
		g.Close()
	}
}
