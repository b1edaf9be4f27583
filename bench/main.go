// Command bench measures whole Brume processes, checks their results, and holds them to targets.
// README.md gives the method of each benchmark.
//
//	go run ./bench NAME [flags]
package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/brume-edge/brume/bench/crash"
	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/bench/memory"
	"github.com/brume-edge/brume/bench/paper/failover"
	"github.com/brume-edge/brume/bench/paper/fog"
	"github.com/brume-edge/brume/bench/paper/migrate"
	"github.com/brume-edge/brume/bench/paper/plan"
	"github.com/brume-edge/brume/bench/paper/replication"
	"github.com/brume-edge/brume/bench/paper/twins"
	"github.com/brume-edge/brume/bench/sinks"
	"github.com/brume-edge/brume/bench/soak"
	"github.com/brume-edge/brume/bench/wear"
)

type benchmark struct {
	name, about string
	declare     lab.Benchmark
}

var benchmarks = []benchmark{
	{"speed", "change detection from a file, beside stock Benthos and a bare scan", speed},
	{"windows", "tumbling and sliding windows, with few keys and with many", windows},
	{"mqtt", "throughput and latency over MQTT, beside a bare client", mqtt},
	{"kafka", "throughput and latency over Kafka, beside a bare client", kafka},
	{"sinks", "the rates into databases and servers, beside plain clients", sinks.Declare},
	{"opcua", "10,000 tags from an OPC UA server, as fast as it can change them", opcua},
	{"sparkplug", "Sparkplug B metrics over MQTT, beside the same records as JSON", sparkplug},
	{"twins", "two pipelines with their state in Kafka, of which one loses its host and its disk", twins.Declare},
	{"backlog", "a million records behind a dead uplink, and an idle pipeline", backlog},
	{"wear", "bytes written a day for 200 small messages a second", wear.Declare},
	{"memory", "heap and CPU time for millions of keys, ids, pairs and windows", memory.Declare},
	{"powercut", "a power cut at every write of many seeded runs of the store", powerCut},
	{"crash", "kills, broker restarts and cut connections, against an unbroken run", crash.Declare},
	{"failover", "a mesh whose owner dies with its disk, against an unbroken run", failover.Declare},
	{"control", "rescaling, swapping and autoscaling a running actor, and what measuring costs", control},
	{"instances", "two instances of an actor against one, with many keys, few and one", instances},
	{"footprint", "size on disk, memory and CPU at rest, start-up, and sharing a module", footprint},
	{"soak", "twenty minutes of mixed load, swaps, reloads and reconnections, watched for leaks", soak.Declare},
	{"migrate", "moving a pipeline with 100,000 keys between two hosts under MQTT load", migrate.Declare},
	{"fog", "streaming against batches, and a split pipeline against a whole one over a slow link", fog.Declare},
	{"replication", "nearest-first replication beside Raft, on the same delays", replication.Declare},
	{"plan", "placing 200 streams on 33 nodes, beside the lower bound", plan.Declare},
}

func main() {
	i := slices.IndexFunc(benchmarks, func(b benchmark) bool { return len(os.Args) > 1 && b.name == os.Args[1] })
	if i < 0 {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench NAME [flags]; NAME -h lists the flags")
		for _, b := range benchmarks {
			fmt.Fprintf(os.Stderr, "  %-11s %s\n", b.name, b.about)
		}
		os.Exit(2)
	}
	if err := lab.Run(benchmarks[i].name, benchmarks[i].declare, os.Args[2:]); err != nil {
		fmt.Fprintf(os.Stderr, "bench %s: %v\n", benchmarks[i].name, err)
		os.Exit(1)
	}
}
