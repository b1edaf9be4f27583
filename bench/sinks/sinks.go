// Package sinks measures the outputs to databases and servers, each beside the best that a plain client does.
package sinks

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// A sink measures one output. It checks what has arrived, and gives the lab its table and targets.
type sink struct {
	name    string
	measure func(*lab.Lab, sizes) error
}

var sinks = []sink{
	{"postgres", postgres},
	{"influxdb", influxdb},
	{"http", web},
}

type sizes struct{ records, rounds int }

// Declare is the lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	var names []string
	for _, s := range sinks {
		names = append(names, s.name)
	}
	records := lab.Count(flags, "records", 1_000_000, "records for each output")
	rounds := lab.Count(flags, "rounds", 3, "runs of each, of which the median counts")
	only := flags.String("only", strings.Join(names, ","), "the `outputs` to measure")
	return func(l *lab.Lab) error {
		for name := range strings.SplitSeq(*only, ",") {
			i := slices.Index(names, name)
			if i < 0 {
				return fmt.Errorf("there is no output %q; choose from %s", name, strings.Join(names, ", "))
			}
			if err := sinks[i].measure(l, sizes{*records, *rounds}); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
}
