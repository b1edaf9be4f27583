package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between collections. That is too often for a small heap and too
// much for a gateway's memory with a large one, so the garbage allowed is held near this size.
const (
	garbage    = 16 << 20
	minPercent = 20
	maxPercent = 200
)

// paceCollector sets the collector's pace again after each collection, unless $GOGC does.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*garbage/max(live[0].Value.Uint64(), 1), minPercent), maxPercent)))
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}
