// Command bench measures whole Brume processes, checks their results, and holds them to targets.
// docs/performance.md gives the method of each benchmark.
//
//	go run ./bench NAME [flags]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// A benchmark declares its flags and returns what runs it.
// That fails on a wrong result, and gives the lab its figures and targets.
type benchmark struct {
	name, about string
	declare     func(*flag.FlagSet) func(*lab) error
}

var benchmarks = []benchmark{
	{"speed", "change detection from a file, beside stock Benthos and a bare scan", speed},
	{"windows", "tumbling and sliding windows, with few keys and with many", windows},
	{"mqtt", "throughput and latency over MQTT, beside a bare client", mqtt},
	{"kafka", "throughput and latency over Kafka, beside a bare client", kafka},
	{"twins", "two pipelines with their state in Kafka, of which one loses its host and its disk", twins},
	{"backlog", "a million records behind a dead uplink, and an idle pipeline", backlog},
	{"crash", "kills, broker restarts and cut connections, against an unbroken run", crash},
	{"failover", "a mesh whose owner dies with its disk, against an unbroken run", failover},
	{"control", "rescaling, swapping and autoscaling a running actor, and what measuring costs", control},
	{"footprint", "size on disk, memory and CPU at rest, start-up, and sharing a module", footprint},
	{"soak", "twenty minutes of mixed load, swaps, reloads and reconnections, watched for leaks", soak},
	{"migrate", "moving a pipeline with 100,000 keys between two hosts under MQTT load", migrate},
	{"fog", "streaming against batches, and a split pipeline against a whole one over a slow link", fog},
	{"replication", "nearest-first replication beside Raft, on the same delays", replication},
	{"plan", "placing 200 streams on 33 nodes, beside the lower bound", placement},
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
	if err := benchmarks[i].run(os.Args[2:]); err != nil {
		fmt.Fprintf(os.Stderr, "bench %s: %v\n", benchmarks[i].name, err)
		os.Exit(1)
	}
}

func (b benchmark) run(args []string) error {
	flags := flag.NewFlagSet(b.name, flag.ExitOnError)
	var opts options
	opts.declare(flags)
	run := b.declare(flags)
	if _ = flags.Parse(args); flags.NArg() > 0 { // Parse exits on an error.
		return fmt.Errorf("%q is no flag", flags.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := openLab(ctx, opts)
	if err != nil {
		return err
	}
	defer l.close()
	if err := run(l); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return l.verdict()
}
