package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// instancesActor takes the lines that name its code, and its parallelism.
const instancesActor = `
[actor.job]
from = ["readings"]
%s
parallelism = %d
`

const (
	lightSelect = `use = "select"` + "\n" + `params = { where = "index % 100 == 0", fields = ["index"] }`
	lightWindow = `use = "window"` + "\n" +
		`params = { size = "1m", aggregates = { n = "count()", sum = "sum(index)" } }`
	heavyWindow = `wasm = "window.wasm"` + "\n" + `params = { size = "1m", aggregates = { n = "count()", ` +
		`sum = "sum(index)", max = "max(index)", last = "last(index)", p = "quantile(index, 0.9)" } }`
)

// An instancesRow is a job that runs with one instance and with two.
type instancesRow struct {
	name, code    string
	keys, records int
	target        float64
}

func instances(flags *flag.FlagSet) func(*lab.Lab) error {
	heavy := lab.Count(flags, "heavy", 50_000, "records for the CPU-heavy actors")
	records := lab.Count(flags, "records", 2_000_000, "records for the others")
	rounds := lab.Count(flags, "runs", 3, "runs to take the median of")
	return func(l *lab.Lab) error {
		if runtime.NumCPU() < 2 {
			return fmt.Errorf("two instances need two cores, and there is %d", runtime.NumCPU())
		}
		err := errors.Join(l.Module("bench/actors/churn", "churn.wasm"),
			l.Module("bench/actors/churnsum", "churnsum.wasm"), l.Module("plugins/window", "window.wasm"))
		if err != nil {
			return err
		}
		l.Say("Each job reads a file with one instance and with two, which must give the same results. "+
			"The median of %d runs, start-up included.", *rounds)
		const unmerged = `wasm = "churnsum.wasm"` + "\nparams = { merges = false }"
		for _, row := range []instancesRow{
			{"Heavy with state and 1000 keys", unmerged, 1000, *heavy, 1.7},
			{"Heavy with state and 8 keys", unmerged, 8, *heavy, 1.7},
			{"Heavy and stateless with one key", `wasm = "churn.wasm"`, 1, *heavy, 1.6},
			{"Heavy and merging with one key", `wasm = "churnsum.wasm"`, 1, *heavy, 1.6},
			{"Window as a module with one key", heavyWindow, 1, *records, 1},
			{"Linked window with one key", lightWindow, 1, *records, 0.95},
			{"Linked select with one key", lightSelect, 1, *records, 0.95},
		} {
			if err := row.run(l, *rounds); err != nil {
				return err
			}
		}
		return nil
	}
}

func (row instancesRow) run(l *lab.Lab, rounds int) error {
	var text []byte
	for i := range row.records {
		text = appendIndexed(text, i, row.keys)
	}
	if err := os.WriteFile(l.Path("indexed.jsonl"), text, 0o600); err != nil {
		return err
	}
	var first string
	same := func(results string) error {
		if first == "" {
			first = results
		}
		if results == "" || results != first {
			return fmt.Errorf("wrong results: these %d differ from the %d of the first run",
				strings.Count(results, "\n"), strings.Count(first, "\n"))
		}
		return nil
	}
	var pair []*lab.Contender
	for i, count := range []string{"one instance", "two instances"} {
		c, err := fileContender(l, row.name+", "+count, "indexed.jsonl", fmt.Sprintf(instancesActor, row.code, i+1),
			row.records, same)
		if pair = append(pair, c); err != nil {
			return err
		}
	}
	if err := l.Compare(rounds, pair...); err != nil {
		return err
	}
	l.Contenders(pair...)
	// Their quotient is the speed-up. The first is Brume's doing, and the second rises if the cores share hardware.
	l.Say("Two instances keep %.2f times as many cores busy, and take %.2f times the CPU time.",
		coresBusy(pair[1])/coresBusy(pair[0]), float64(pair[1].CPUPerRecord())/float64(pair[0].CPUPerRecord()))
	l.AtLeast(row.name+": rate with two instances to that with one",
		pair[1].Rate()/pair[0].Rate(), row.target, lab.Times)
	return nil
}

func coresBusy(c *lab.Contender) float64 { return c.Rate() * c.CPUPerRecord().Seconds() }
