package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/brume-edge/brume/host/internal/actor/sandbox"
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

// reserved is memory that the cgroup counts and Go does not: compiled modules, and the binary's own pages.
const reserved = 24 << 20

// limitCollector keeps Go's memory within what the guests leave of a cgroup's limit, unless $GOMEMLIMIT sets another.
func limitCollector(cgroup int64) {
	if cgroup == 0 || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	follow := func() { debug.SetMemoryLimit(heapLimit(cgroup, sandbox.GuestMemory())) }
	follow()
	go func() {
		for range sandbox.Resized() {
			follow()
		}
	}()
}

// heapLimit leaves a tenth spare, since Go's limit is soft. It has a floor, below which the collector would never rest.
func heapLimit(cgroup, guests int64) int64 {
	return max(cgroup-cgroup/10-reserved-guests, cgroup/8, 16<<20)
}
