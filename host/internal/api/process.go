package api

import (
	"fmt"
	"io"
	"runtime/metrics"
)

// processGauges belong to no pipeline. They show a leak long before the machine does.
var processGauges = []struct{ name, help, source string }{
	{"goroutines", "Goroutines that exist now.", "/sched/goroutines:goroutines"},
	{"live_heap_bytes", "What the last collection found in use, which leaves out modules' memory.",
		"/gc/heap/live:bytes"},
}

func writeProcessGauges(w io.Writer) {
	for _, g := range processGauges {
		sample := []metrics.Sample{{Name: g.source}}
		metrics.Read(sample)
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s gauge\n%[1]s %[3]d\n",
			"brume_process_"+g.name, g.help, sample[0].Value.Uint64())
	}
}
