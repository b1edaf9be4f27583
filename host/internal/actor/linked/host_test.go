package linked_test

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
	"github.com/brume-edge/brume/host/internal/tool/build"
	"github.com/brume-edge/brume/internal/must"
)

// module builds the actor in a folder and returns it metered, as the host runs it.
func module(t testing.TB, dir string) abi.NewGuest {
	t.Helper()
	path := filepath.Join(t.TempDir(), "actor.wasm")
	must.OK(t, build.Module(t.Context(), dir, path, io.Discard))
	box := sandbox.New(sandbox.Options{})
	t.Cleanup(box.Close)
	m := must.Get(box.Compile(must.Get(os.ReadFile(path))(t)))(t)
	return func(imports abi.Imports) (abi.Guest, error) { return m.NewGuest(sandbox.Limits{}, imports) }
}

// A node drives one instance through the host's codec, for a single key.
type node struct {
	t        testing.TB
	fields   []string
	instance abi.Instance
	values   [][]byte
	entries  entries
	version  uint32
}

func start(t testing.TB, newGuest abi.NewGuest, params map[string]any) *node {
	t.Helper()
	a := must.Get(abi.Load(newGuest, abi.Config{Params: params, Sources: []string{"in"}}))(t)
	d := a.Description()
	n := &node{
		t, d.Fields, must.Get(a.NewInstance())(t), make([][]byte, len(d.Values)),
		entries{m: map[string][]byte{}}, d.StateVersion,
	}
	t.Cleanup(n.instance.Close)
	return n
}

func (n *node) record(payload string) abi.Record {
	n.t.Helper()
	row := make([]record.Value, len(n.fields))
	must.OK(n.t, json.NewExtractor(n.fields, 0).Extract([]byte(payload), row))
	return abi.Record{Record: &record.Record{Payload: []byte(payload)}, Fields: row}
}

// send passes a batch and returns the payloads that it emitted.
func (n *node) send(payloads ...string) (emitted []string, err error) {
	call := abi.Call{Keys: []abi.Key{{Key: []byte("k"), Values: n.values}}, Collections: &n.entries}
	for _, payload := range payloads {
		call.Records = append(call.Records, n.record(payload))
	}
	var effects abi.Effects
	if err := n.instance.Process(&call, &effects); err != nil {
		return nil, err
	}
	for _, v := range effects.Values {
		n.values[v.Index] = slices.Clone(v.Value)
	}
	for _, e := range effects.Emits {
		emitted = append(emitted, string(e.Payload))
	}
	return emitted, nil
}

// entries is a single collection.
type entries struct {
	m   map[string][]byte
	err error
}

func (e *entries) Get(_ abi.Collection, entry []byte) ([]byte, bool, error) {
	value, ok := e.m[string(entry)]
	return value, ok, e.err
}

func (e *entries) Put(_ abi.Collection, entry, value []byte) error {
	e.m[string(entry)] = bytes.Clone(value)
	return nil
}

func (e *entries) Delete(_ abi.Collection, entry []byte) error {
	delete(e.m, string(entry))
	return nil
}

func (e *entries) Scan(_ abi.Collection, from []byte, reverse bool) (entry, value []byte, ok bool, err error) {
	keys := slices.Sorted(maps.Keys(e.m))
	i, _ := slices.BinarySearch(keys, string(from))
	if reverse {
		if i--; len(from) == 0 {
			i = len(keys) - 1
		}
	}
	if i < 0 || i >= len(keys) {
		return nil, nil, false, nil
	}
	return []byte(keys[i]), e.m[keys[i]], true, nil
}
