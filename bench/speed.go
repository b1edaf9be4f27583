package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// fileJob takes the pattern of the files to read, and the actor.
const fileJob = `
[input.readings]
file = { paths = [%q] }
key = "machine"
time = "ts"
%s
[output.results]
from = ["job"]
stdout = {}
`

// fileContender is Brume, with state on disk, running one actor from files to standard output.
func (l *lab) fileContender(name, files, actor string, records int, check func(string) error) (*contender, error) {
	id := strings.NewReplacer(" ", "-", ",", "").Replace(name)
	c := &contender{name: name, records: records, check: check, command: func() *exec.Cmd { return l.fresh(id, "--final") }}
	return c, l.pipeline(id, fileJob, files, actor)
}

func speed(flags *flag.FlagSet) func(*lab) error {
	records := count(flags, "records", 1_000_000, "lines in the input")
	rounds := count(flags, "runs", 3, "runs to take the median of")
	return func(l *lab) error {
		s := speedTrial{lab: l, plant: debsPlant(l.seed), records: *records}
		return s.run(*rounds)
	}
}

type speedTrial struct {
	*lab
	plant   plant
	records int
}

func (s speedTrial) run(rounds int) error {
	size, err := s.appendReadings("readings.jsonl", s.plant.readings(s.records))
	if err != nil {
		return err
	}
	s.say("Change detection over %s synthetic JSON lines of 56 fields and %d bytes, with %d keys and one change in %s.\n"+
		"From a file to standard output, start-up included. Brume's state is on disk. The median of %d runs.",
		grouped(s.records), size/int64(s.records), s.plant.machines, grouped(s.plant.changeEvery), rounds)

	check := printsAs[change](changesIn(s.plant.readings(s.records), 1))
	brume := func(name, code string) (*contender, error) {
		return s.fileContender(name, "readings.jsonl", fmt.Sprintf(detectActor, code), s.records, check)
	}
	if err := s.module("plugins/detect", "detect.wasm"); err != nil {
		return err
	}
	module, err := brume("Brume, Go module", detectModule)
	if err != nil {
		return err
	}
	linked, err := brume("Brume, linked actor", `use = "detect"`)
	if err != nil {
		return err
	}
	rows := []*contender{module, linked}
	for _, language := range []string{"Rust", "C"} {
		name := strings.ToLower(language)
		if err := s.module("sdk/"+name+"/examples/changes", name+".wasm"); err != nil {
			_, missing, _ := strings.Cut(err.Error(), "/changes: ")
			if !strings.Contains(missing, "is not installed") {
				return err
			}
			s.say("There is no row for %s: %s", language, missing)
			continue
		}
		row, err := brume("Brume, "+language+" module", `wasm = "`+name+`.wasm"`)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	stock, err := s.stock()
	if err != nil {
		return err
	}
	scan, err := s.program("bench/scan")
	if err != nil {
		return err
	}
	rows = append(rows, stock, &contender{
		name: "Bare native scan", records: s.records, check: check,
		command: func() *exec.Cmd { return s.command(scan, "readings.jsonl") },
	})
	tenfold, err := s.tenfold()
	if err != nil {
		return err
	}
	if err := s.compare(rounds, rows...); err != nil {
		return err
	}
	if err := s.compare(1, tenfold); err != nil {
		return err
	}

	s.contenders(slices.Insert(rows, 1, tenfold)...)
	s.atLeast("Go module's rate to stock Benthos's", module.rate()/stock.rate(), 20, times)
	s.atLeast("Go module's rate to the linked actor's", module.rate()/linked.rate(), 0.6, times)
	s.atMost("Go module's peak memory", module.peak(), 90, inMiB)
	s.atMost("The same at ten times the input", tenfold.peak(), 90, inMiB)
	s.atMost("The second of those to the first, allowing for noise", tenfold.peak()/module.peak(), 1.1, times)
	return nil
}

// stock is Benthos as it comes, which gets a tenth of the input so as not to take all the time.
func (s speedTrial) stock() (*contender, error) {
	records := s.records / 10
	if _, err := s.appendReadings("tenth.jsonl", s.plant.readings(records)); err != nil {
		return nil, err
	}
	program, err := s.program("bench/stock")
	return &contender{
		name: "Stock Benthos", records: records, check: printsAs[change](changesIn(s.plant.readings(records), 1)),
		command: func() *exec.Cmd { return s.command(program, "run", filepath.Join(s.root, "bench/stock/changes.yaml")) },
	}, err
}

// tenfold reads the input under ten names. The changes where one pass meets the next show that it read them all.
func (s speedTrial) tenfold() (*contender, error) {
	const passes = 10
	for i := range passes {
		if err := os.Link(s.path("readings.jsonl"), s.path(fmt.Sprintf("pass-%d.jsonl", i))); err != nil {
			return nil, err
		}
	}
	check := printsAs[change](changesIn(s.plant.readings(s.records), passes))
	return s.fileContender("Brume, Go module, ten times", "pass-*.jsonl", fmt.Sprintf(detectActor, detectModule), passes*s.records, check)
}
