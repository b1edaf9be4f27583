package linked_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/brume-edge/brume/bench/actors/power"
	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/plugins/detect"
)

const batchSize = 512

// steady returns a call in which no field of detect's six changes, with the state of its keys.
func steady(t testing.TB, newGuest abi.NewGuest, keys int) (abi.Instance, *abi.Call) {
	const payload = `{"a":true,"b":false,"c":true,"d":0,"e":1,"f":2.5}`
	n := start(t, newGuest, map[string]any{"fields": []string{"a", "b", "c", "d", "e", "f"}})
	return repeated(t, n, payload, keys)
}

// repeated returns a call whose records all have one payload, which every key has seen before.
func repeated(t testing.TB, n *node, payload string, keys int) (abi.Instance, *abi.Call) {
	must.Get(n.send(payload))(t)
	call := new(abi.Call)
	for i := range keys {
		call.Keys = append(call.Keys, abi.Key{
			Key: fmt.Append(nil, "machine-", i), Values: n.values, Version: n.version,
		})
	}
	for i := range batchSize {
		r := n.record(payload)
		r.KeyIndex = uint32(i % keys)
		call.Records = append(call.Records, r)
	}
	return n.instance, call
}

func TestDetectAllocatesNothingWhileNothingChanges(t *testing.T) {
	instance, call := steady(t, linked.Guest(detect.New), batchSize)
	var effects abi.Effects
	allocations := testing.AllocsPerRun(10, func() {
		if err := instance.Process(call, &effects); err != nil || len(effects.Emits)+len(effects.Values) > 0 {
			t.Fatalf("error %v, effects %+v", err, effects)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for a batch", allocations)
	}
}

func BenchmarkDetect(b *testing.B) {
	for _, way := range []struct {
		name     string
		newGuest abi.NewGuest
	}{{"linked", linked.Guest(detect.New)}, {"module", module(b, "../../../../plugins/detect")}} {
		for _, keys := range []int{1, 100, batchSize} {
			b.Run(fmt.Sprintf("%s/keys=%d", way.name, keys), func(b *testing.B) {
				instance, call := steady(b, way.newGuest, keys)
				measure(b, instance, call)
			})
		}
	}
}

func BenchmarkEmit(b *testing.B) {
	const payload = `{"index":123456,"bm05":1,"mf01":13057,"mf02":14391,"mf03":8114}`
	for name, newGuest := range map[string]abi.NewGuest{
		"linked": linked.Guest(power.New), "module": module(b, "../../../../bench/actors/power"),
	} {
		b.Run(name, func(b *testing.B) {
			instance, call := repeated(b, start(b, newGuest, nil), payload, 100)
			measure(b, instance, call)
		})
	}
}

// measure reports the fastest call, which holds up on a busy machine.
func measure(b *testing.B, instance abi.Instance, call *abi.Call) {
	var effects abi.Effects
	fastest := time.Hour
	for b.Loop() {
		began := time.Now()
		must.OK(b, instance.Process(call, &effects))
		fastest = min(fastest, time.Since(began))
	}
	b.ReportMetric(float64(fastest)/batchSize, "ns/record")
}
