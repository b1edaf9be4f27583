package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox/meter"
)

const (
	exportMemory     = "memory"
	exportInitialize = "_initialize"
	exportBuffer     = "brume_buffer"
	exportConfigure  = "brume_configure"
	exportProcess    = "brume_process"
	versionPrefix    = "brume_abi_"
)

const (
	rebuild = "build it again with `brume build`"
	useSDK  = "build it with a Brume SDK, or see sdk/abi.md"
)

func checkHeader(wasm []byte) error {
	switch {
	case len(wasm) == 0:
		return errors.New("the file is empty; " + rebuild)
	case !bytes.HasPrefix(wasm, []byte(meter.Header[:4])):
		return fmt.Errorf("the file is not WebAssembly: it begins with %q; "+
			"name the .wasm file that `brume build` writes", wasm[:min(len(wasm), 16)])
	case len(wasm) >= len(meter.Header) && wasm[6] == 1: // the layer
		return errors.New("the file is a WebAssembly component, and an actor is a core module; " +
			"build it for wasip1 or wasm32-unknown-unknown, not wasip2")
	}
	return nil
}

func invalid(err error) error {
	if _, ok := errors.AsType[*meter.ImportError](err); ok {
		return fmt.Errorf("%w; link the module with its own memory, tables and globals (no --import-memory or -shared)",
			err)
	}
	return fmt.Errorf("the module is damaged or not valid WebAssembly 2.0: %w; copy it again, or %s", err, rebuild)
}

func checkExports(compiled wazero.CompiledModule) error {
	exports := compiled.ExportedFunctions()
	names := slices.Sorted(maps.Keys(exports))
	version := versionPrefix + strconv.Itoa(abi.Version)
	if exports[version] == nil {
		for _, name := range names {
			if number, ok := strings.CutPrefix(name, versionPrefix); ok {
				if n, err := strconv.Atoi(number); err == nil && n > abi.Version {
					return fmt.Errorf("the module needs ABI version %d, and this Brume speaks version %d; "+
						"upgrade Brume, or build the module with this version's SDK", n, abi.Version)
				}
			}
		}
	}
	if exports["_start"] != nil && exports[exportInitialize] == nil {
		return errors.New("the module is a command: it exports _start, not _initialize; build it with `brume build`, " +
			"or with -buildmode=c-shared for Go, as a cdylib for Rust, or with -mexec-model=reactor for C")
	}
	for _, want := range []struct {
		name, signature string
		optional        bool
	}{
		{version, "()", false},
		{exportInitialize, "()", true},
		{exportBuffer, "(i32) -> i32", false},
		{exportConfigure, "(i32) -> i32", false},
		{exportProcess, "(i32) -> i32", false},
	} {
		f := exports[want.name]
		if f == nil {
			if want.optional {
				continue
			}
			return fmt.Errorf("the module doesn't export the function %s; %s", want.name, useSDK)
		}
		if got := signature(f.ParamTypes(), f.ResultTypes()); got != want.signature {
			return fmt.Errorf("the module's export %s has the type %s, not %s; %s",
				want.name, got, want.signature, useSDK)
		}
	}
	if compiled.ExportedMemories()[exportMemory] == nil {
		return fmt.Errorf("the module doesn't export its memory as %q; %s", exportMemory, useSDK)
	}
	return nil
}

func findImport(offered map[importName]hostFunction, wanted api.FunctionDefinition) (hostFunction, error) {
	from, name, _ := wanted.Import()
	f, ok := offered[importName{from, name}]
	switch {
	case !ok && from == importBrume:
		return f, fmt.Errorf("the module imports %q from %q, which this Brume doesn't have; "+
			"upgrade Brume, or build the module with this version's SDK", name, from)
	case !ok:
		return f, fmt.Errorf("the module imports %q from %q, and Brume offers only its own functions and WASI "+
			"preview 1; define that function in the module, or remove the code that needs it", name, from)
	}
	if got, want := signature(wanted.ParamTypes(), wanted.ResultTypes()), signature(f.params, f.results); got != want {
		return f, fmt.Errorf("the module imports %q from %q with the type %s, not %s; %s",
			name, from, got, want, useSDK)
	}
	return f, nil
}

func signature(params, results []api.ValueType) string {
	list := func(types []api.ValueType) string {
		names := make([]string, len(types))
		for i, t := range types {
			names[i] = api.ValueTypeName(t)
		}
		return strings.Join(names, ", ")
	}
	if len(results) == 0 {
		return "(" + list(params) + ")"
	}
	return "(" + list(params) + ") -> " + list(results)
}
