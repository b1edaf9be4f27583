package main

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	w "github.com/brume-edge/brume/host/internal/actor/sandbox/wasmtest"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestCollectorsLimitFollowsTheGuests(t *testing.T) {
	const cgroup, alone = 1000 << 20, 900<<20 - reserved
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	limit := func() int64 { return debug.SetMemoryLimit(-1) }

	t.Setenv("GOMEMLIMIT", "off")
	if limitCollector(cgroup); limit() != math.MaxInt64 {
		t.Fatalf("in spite of $GOMEMLIMIT, the limit is %d", limit())
	}
	t.Setenv("GOMEMLIMIT", "")
	if limitCollector(cgroup); limit() != alone {
		t.Fatalf("the limit is %d", limit())
	}

	call := func(name string) w.Func { return w.Func{Name: name, Params: w.I32, Results: w.I32, Body: w.Const(0)} }
	module, err := sandbox.New(sandbox.Options{}).Compile(w.Module{Pages: 1600, Funcs: []w.Func{
		call("brume_buffer"), call("brume_configure"), call("brume_process"), {Name: "brume_abi_1"},
	}}.Bytes())
	must.OK(t, err)
	guest, err := module.NewGuest(sandbox.Limits{}, nil)
	must.OK(t, err)
	if !rig.Until(func() bool { return limit() == alone-100<<20 }) {
		t.Errorf("beside a guest of 100 MiB, the limit is %d", limit())
	}
	if guest.Close(); !rig.Until(func() bool { return limit() == alone }) {
		t.Errorf("once the guest has gone, the limit is %d", limit())
	}
	if got := heapLimit(cgroup, 2*cgroup); got != cgroup/8 {
		t.Errorf("beside guests that don't fit, the limit is %d", got)
	}
}
