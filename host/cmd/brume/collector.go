package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between collections, which is too much for a gateway's memory
// once the heap is large. So the garbage allowed is held near this size.
const (
	garbage    = 24 << 20
	minPercent = 20
	maxPercent = 100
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
