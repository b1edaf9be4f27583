package linked_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/actor/linked/testdata/probe"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/plugins"
	"github.com/brume-edge/brume/plugins/detect"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestExactThroughTheHost(t *testing.T) {
	n := start(t, linked.Guest(detect.New), map[string]any{"fields": []string{"n"}})
	must.Get(n.send(`{"n":9007199254740993}`))(t)
	got := must.Get(n.send(`{"n":9007199254740993}`, `{"n":9007199254740992}`, `{"n":9007199254740993}`))(t)
	want := []string{
		`{"key":"k","time":"1970-01-01T00:00:00Z","changes":{"n":9007199254740992}}`,
		`{"key":"k","time":"1970-01-01T00:00:00Z","changes":{"n":9007199254740993}}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStandardActorsDescribeThemselvesWithoutParams(t *testing.T) {
	for name, newActor := range plugins.Standard() {
		d := must.Get(abi.Load(linked.Guest(newActor), abi.Config{}))(t).Description()
		if d.Name != name || d.Summary == "" {
			t.Errorf("%s calls itself %q: %q", name, d.Name, d.Summary)
		}
		for _, p := range d.Params {
			if p.Help == "" {
				t.Errorf("%s has no help for %s", name, p.Name)
			}
		}
	}
}

func TestDescription(t *testing.T) {
	d := must.Get(abi.Load(linked.Guest(detect.New), abi.Config{}))(t).Description()
	if len(d.Params) != 5 || !slices.Equal(d.Problems, []abi.Problem{{Param: "fields", Message: "is required"}}) {
		t.Fatalf("params %+v, problems %+v", d.Params, d.Problems)
	}
	if p := d.Params[0]; p.Type != "list" || !p.Required || p.ShapesState || p.Default != nil {
		t.Errorf("fields is %+v", p)
	}
	if p := d.Params[2]; p.Type != "float" || p.Required || p.ShapesState || string(p.Default) != "0" {
		t.Errorf("deadband is %+v", p)
	}
}

// TestHostsAgree also holds actortest, which has its own extractor and parsers, to the real host.
func TestHostsAgree(t *testing.T) {
	payloads := []string{
		`{"a":{"b":{"c":1}},"a.b":{"c":2},"a.b.c":3}`, `{"a":{"b":{"c":1}},"a.b":{"c":2}}`,
		`{"a":{"b.c":4},"a.b":{}}`, `{"a.b.c":1,"a.b.c":5}`, `{"a":[1]}`, `7`,
	}
	for _, value := range []string{
		`null`, `true`, `1.5`, `1e0`, `-0.0`, `1e21`, `1e-7`, `1e999`, `18446744073709551616`,
		`1500000000.123`, `1500000000123`,
		`"0071"`, `"0071"`, `" .5 "`, `"NaN"`, `"0x10"`, `"<é\n>"`,
		`""`, `"2024-07-01T12:00:00.5+02:00"`, `"2024-01-01 08:00:00"`,
		`{"x": [1, 2.5, "s", null, {}], "y": false}`, `"` + strings.Repeat("long", 200) + `"`, `0`,
	} {
		payloads = append(payloads, `{"a.b.c":`+value+`}`)
	}
	guests := map[string]abi.NewGuest{"linked": linked.Guest(probe.New), "module": module(t, "testdata/probe")}
	for name, newGuest := range guests {
		t.Run(name, func(t *testing.T) {
			n, h := start(t, newGuest, nil), actortest.New(t, probe.New, nil)
			for batch := range slices.Chunk(payloads, 2) {
				h.SendJSON("k", batch...)
				h.Want(must.Get(n.send(batch...))(t)...)
			}
		})
		t.Run(name+" panics", func(t *testing.T) {
			_, err := start(t, newGuest, nil).send(`{}`, `{"a.b.c":"panic"}`, `{}`)
			trap, ok := errors.AsType[*abi.Trap](err)
			if !ok || trap.Suspect != 1 {
				t.Fatalf("got %#v, want a trap at record 1", err)
			}
			const want = "panic: the probe exploded (in probe.explode, called from probe.(*probe).Receive)"
			if !strings.HasPrefix(err.Error(), want) {
				t.Errorf("got %q, want %q", err, want)
			}
			t.Log(err)
		})
		t.Run(name+" passes a limit", func(t *testing.T) {
			_, err := start(t, newGuest, nil).send(`{"a.b.c":"long key"}`)
			if _, ok := errors.AsType[*abi.Trap](err); !ok || !strings.Contains(err.Error(), "1024") {
				t.Errorf("got %v, want a trap that names the limit", err)
			}
		})
		t.Run(name+" meets a failing store", func(t *testing.T) {
			n := start(t, newGuest, nil)
			n.entries.err = errors.New("the disk is gone")
			_, err := n.send(`{}`)
			if _, blamed := errors.AsType[*abi.Trap](err); blamed || !errors.Is(err, n.entries.err) {
				t.Errorf("got %v, want the store's error", err)
			}
		})
	}
}
