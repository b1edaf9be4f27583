package meter_test

import (
	"context"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	wasi "github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/brume-edge/brume/host/internal/actor/sandbox/meter"
	"github.com/brume-edge/brume/internal/must"
)

var ctx = context.Background()

// A rig runs modules, and gives metered ones the same fuel whenever they ask.
type rig struct {
	wazero.Runtime
	refuels int
}

func newRig(t testing.TB, config wazero.RuntimeConfig, fuel uint64) *rig {
	r := &rig{Runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	t.Cleanup(func() { r.Close(ctx) })
	wasi.MustInstantiate(ctx, r)
	refuel := api.GoFunc(func(_ context.Context, stack []uint64) {
		r.refuels++
		stack[0] = fuel
	})
	_, err := r.NewHostModuleBuilder(meter.ImportModule).NewFunctionBuilder().
		WithGoFunction(refuel, nil, []api.ValueType{api.ValueTypeI32}).Export(meter.ImportName).Instantiate(ctx)
	must.OK(t, err)
	return r
}

func (r *rig) start(t testing.TB, wasm []byte) api.Module {
	t.Helper()
	m, err := r.InstantiateWithConfig(ctx, wasm,
		wazero.NewModuleConfig().WithName("").WithStartFunctions(meter.StartExport, "_initialize"))
	must.OK(t, err)
	return m
}

func rewrite(t testing.TB, wasm []byte) []byte {
	t.Helper()
	metered, err := meter.Rewrite(wasm)
	must.OK(t, err)
	return metered
}

func call(t testing.TB, f api.Function, argument uint64) uint32 {
	results, err := f.Call(ctx, argument)
	must.OK(t, err)
	return uint32(results[0])
}
