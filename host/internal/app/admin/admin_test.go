package admin

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/override"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

var connectors = connector.NewRegistry(kafka.Output())

func openWith(t *testing.T, dir string, entries ...store.Change) *store.Local {
	s, err := store.Open(dir)
	must.OK(t, err)
	t.Cleanup(func() { s.Close() })
	m := manifest.Manifest{ID: "first", Nodes: map[string]manifest.Node{
		"in": {Kind: manifest.Input}, "in2": {Kind: manifest.Input}, "act": {Kind: manifest.Actor},
		"out": {Kind: manifest.Output},
	}}
	must.OK(t, s.Commit(append(entries, m.Change())))
	return s
}

func dump(t *testing.T, s store.Reader) []byte {
	var out bytes.Buffer
	must.OK(t, savepoint.Write(&out, s))
	return out.Bytes()
}

func TestVerifyNamesEachKindOfBadEntry(t *testing.T) {
	for _, space := range "xwdescthorv?" {
		for _, value := range []string{"\x01\xff", "\x09"} {
			key := append(store.Space(space).Of("n"), "key"...)
			if _, err := Verify(openWith(t, t.TempDir(), store.Change{Key: key, Value: []byte(value)})); err == nil ||
				!strings.Contains(err.Error(), string(space)+`n\x00key`) {
				t.Errorf("%q in space %c: %v", value, space, err)
			}
		}
	}
}

func heldFrom(port string) []byte { return append(wire.String([]byte{1}, port), "the rest"...) }

func TestRenameFollowsPortsAndLeavesLongerNames(t *testing.T) {
	entries := func(name string) []store.Change {
		return []store.Change{
			{Key: store.Positions.Of(name), Value: []byte("\x01mine")},
			{Key: store.Positions.Of("in2"), Value: []byte("\x01other")},
			{Key: append(store.Held.Of("act"), 1), Value: heldFrom(name + ".errors")},
			{Key: append(store.Held.Of("act"), 2), Value: heldFrom("in2")},
			{Key: store.DeadLetterKey(1), Value: (&store.DeadLetter{Node: name}).Append(nil)},
			{Key: store.DeadLetterKey(2), Value: (&store.DeadLetter{Node: "act", From: name}).Append(nil)},
		}
	}
	s := openWith(t, t.TempDir(), entries("in")...)
	before := dump(t, s)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if err := Rename(stopped, s, "in", "sensors", ""); !errors.Is(err, errInterrupted) ||
		!bytes.Equal(dump(t, s), before) {
		t.Fatalf("an interrupted rename gave %v, or changed the store", err)
	}
	must.OK(t, Rename(t.Context(), s, "in", "sensors", manifest.Input))
	m, err := manifest.Load(s)
	must.OK(t, err)
	want := store.NewMemory()
	must.OK(t, want.Commit(append(entries("sensors"), m.Change())))
	if got := dump(t, s); !bytes.Equal(got, dump(t, want)) {
		t.Errorf("the store holds %q", got)
	}
}

func TestImportKeepsTheIdentitiesThatAreSafe(t *testing.T) {
	// More than one of the Loader's steps.
	var positions []store.Change
	for _, name := range []string{"a", "b", "c"} {
		positions = append(positions, store.Change{
			Key: store.Positions.Of(name), Value: bytes.Repeat([]byte(name), 3<<20),
		})
	}
	receipts := store.Change{Key: store.Receipts.Of("in"), Value: []byte{1}}
	saved := dump(t, openWith(t, t.TempDir(), append(positions, receipts)...))
	for purpose, want := range map[Purpose][2]bool{Restore: {true, false}, Move: {true, true}, Copy: {false, false}} {
		dir := t.TempDir()
		_, err := Importer{purpose, false, connectors}.Import(t.Context(), dir, bytes.NewReader(saved))
		must.OK(t, err)
		s, err := store.Open(dir)
		must.OK(t, err)
		m, err := manifest.Load(s)
		must.OK(t, err)
		in, _ := m.Identify("in")
		out, _ := m.Identify("out")
		if kept := [2]bool{in == "first", out == "first"}; kept != want {
			t.Errorf("%s keeps the input's and output's: %v, want %v", purpose, kept, want)
		}
		if kept, err := s.Get(receipts.Key); err != nil || (kept != nil) != (purpose == Move) {
			t.Errorf("%s leaves the receipts %v: %v", purpose, kept, err)
		}
		if purpose == Move && !bytes.Equal(dump(t, s), saved) {
			t.Error("a move changed the entries")
		}
		must.OK(t, s.Close())
	}
}

func TestImportRefusesEntriesFromANewerBrume(t *testing.T) {
	saved := dump(t, openWith(t, t.TempDir(), store.Change{Key: store.Cursors.Of("out"), Value: []byte{2}}))
	dir := t.TempDir()
	if _, err := (Importer{Restore, true, connectors}).Import(t.Context(), dir, bytes.NewReader(saved)); err == nil ||
		!strings.Contains(err.Error(), "newer Brume") || store.Exists(dir) {
		t.Errorf("got %v, and a store: %t", err, store.Exists(dir))
	}
}

func TestWriteKeyShowsCollections(t *testing.T) {
	null := []byte{1, 1}
	entry := func(key, name, entry string) store.Change {
		return store.Change{
			Key:   append(wire.String(store.AppendScoped(store.Collections.Of("act"), []byte(key)), name), entry...),
			Value: null,
		}
	}
	s := openWith(t, t.TempDir(), entry("k", "a", "x\u009b"), entry("k", "a", "\x80\x01"),
		entry("k", "b", ""), entry("kk", "a", "other"),
		store.Change{
			Key:   store.AppendKeyedKey(store.Keyed.Of("act"), []byte("k")),
			Value: (&store.KeyState{Collections: true}).Append(nil),
		})
	var out strings.Builder
	must.OK(t, WriteKey(&out, s, "act", []byte("k"), false))
	const want = `{"key":"k","state_version":0,"values":{},"timers":[],"collections":{"a":[{"entry":"x\u009b",` +
		`"value":null},` +
		`{"entry_hex":"8001","value":null}],"b":[{"entry":"","value":null}]}}` + "\n"
	if out.String() != want {
		t.Errorf("got %swant %s", out.String(), want)
	}
	if err := WriteKey(io.Discard, s, "act", []byte("kk"), false); !errors.As(err, new(InvalidChange)) {
		t.Errorf("a key with no state: %v", err)
	}
}

func TestOverridesAreShownRenamedAndDropped(t *testing.T) {
	wasm := []byte("\x00asm")
	digest := fmt.Sprintf("%x", sha256.Sum256(wasm))
	o := override.Override{Node: "node", Parallelism: 3, Module: digest}
	s := openWith(t, t.TempDir(), append(override.ModuleChanges("act", digest, wasm), o.Change("act"))...)
	must.OK(t, Rename(t.Context(), s, "act", "count", manifest.Actor))
	if entries, err := Verify(s); entries != 4 || err != nil {
		t.Errorf("verified %d entries: %v", entries, err)
	}
	summary, err := Summarize(s)
	must.OK(t, err)
	if n := summary.Nodes[2]; n.Name != "count" || n.Parallelism != 3 || n.Module != digest || n.Bytes == 0 {
		t.Errorf("shown as %+v", n)
	}
	_, err = Drop(s, "count")
	must.OK(t, err)
	if left, _, err := store.First(s, store.Prefix(store.Overrides.Key())); left != nil || err != nil {
		t.Errorf("%q is left: %v", left, err)
	}
}
