package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	"github.com/brume-edge/brume/host/internal/tool/build"
	"github.com/brume-edge/brume/internal/rig"
	inGo "github.com/brume-edge/brume/sdk/conformance/go"
)

const sdk = "../../../../sdk/"

// guests are the conformance actors. Go's runtime needs more memory than the others.
var guests = []struct {
	name, dir string
	memory    int64
}{
	{"linked", "", 0},
	{"go", "conformance/go", 48 << 20},
	{"rust", "conformance/rust", 4 << 20},
	{"c", "conformance/c", 4 << 20},
}

var (
	scratch string
	box     = sandbox.New(sandbox.Options{})
	modules = map[string]*module{}
)

type module struct {
	wasm     []byte
	compiled *sandbox.Module
	// warnings are what the compiler printed.
	warnings bytes.Buffer
	err      error
}

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "brume-conformance-"); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	defer box.Close()
	// One folder lets the crates share the compiled SDK, and keeps the checkout clean.
	os.Setenv("CARGO_TARGET_DIR", filepath.Join(scratch, "target"))
	m.Run()
}

// moduleOf builds and compiles a folder of the SDK, once.
func moduleOf(t testing.TB, dir string) *module {
	t.Helper()
	m := modules[dir]
	if m == nil {
		m = new(module)
		modules[dir], m.err = m, m.load(dir)
	}
	if missing, ok := errors.AsType[*build.MissingError](m.err); ok {
		rig.Missing(t, missing.Error())
	}
	if m.err != nil {
		t.Fatal(m.err)
	}
	return m
}

func (m *module) load(dir string) (err error) {
	// Compilers read the sources, so go test learns that its cached result depends on them only from this.
	if err := filepath.Walk(sdk, func(_ string, _ os.FileInfo, err error) error { return err }); err != nil {
		return err
	}
	out := filepath.Join(scratch, "actor.wasm")
	if err := build.Module(context.Background(), sdk+dir, out, &m.warnings); err != nil {
		return err
	}
	if m.wasm, err = os.ReadFile(out); err != nil {
		return err
	}
	m.compiled, err = box.Compile(m.wasm)
	return err
}

func (m *module) guest(memory int64) abi.NewGuest {
	return func(imports abi.Imports) (abi.Guest, error) {
		return m.compiled.NewGuest(sandbox.Limits{Memory: memory, Timeout: time.Minute}, imports)
	}
}

func eachGuest(t *testing.T, test func(*testing.T, abi.NewGuest)) {
	for _, g := range guests {
		t.Run(g.name, func(t *testing.T) {
			if g.dir == "" {
				test(t, linked.Guest(inGo.New))
			} else {
				test(t, moduleOf(t, g.dir).guest(g.memory))
			}
		})
	}
}
