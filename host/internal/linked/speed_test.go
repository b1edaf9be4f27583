package linked_test

import (
	"fmt"
	"testing"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/linked"
	"github.com/brume-edge/brume/plugins/detect"
)

const batchSize = 512

// steady returns a call in which no field of detect's six changes, with the state of its keys.
func steady(t testing.TB, newGuest abi.NewGuest, keys int) (abi.Instance, *abi.Call) {
	const payload = `{"a":true,"b":false,"c":true,"d":0,"e":1,"f":2.5}`
	n := start(t, newGuest, map[string]any{"fields": []string{"a", "b", "c", "d", "e", "f"}})
	must(n.send(payload))(t)
	call := new(abi.Call)
	for i := range keys {
		call.Keys = append(call.Keys, abi.Key{Key: fmt.Append(nil, "machine-", i), Values: n.values})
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
	}{{"linked", linked.Guest(detect.New)}, {"module", module(b, "../../../plugins/detect")}} {
		for _, keys := range []int{1, 100, batchSize} {
			b.Run(fmt.Sprintf("%s/keys=%d", way.name, keys), func(b *testing.B) {
				instance, call := steady(b, way.newGuest, keys)
				var effects abi.Effects
				for b.Loop() {
					if err := instance.Process(call, &effects); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*batchSize), "ns/record")
			})
		}
	}
}
