package main

import (
	"fmt"
	"iter"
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
	c := &contender{name: name, records: records, check: check, command: func() *exec.Cmd {
		return l.fresh(id, "--final")
	}}
	return c, l.pipeline(id, fileJob, files, actor)
}

// input writes a file, unless another row has.
func (s *speedTrial) input(name string, readings iter.Seq[reading]) error {
	if slices.Contains(s.inputs, name) {
		return nil
	}
	progress("writing %s", name)
	s.inputs = append(s.inputs, name)
	_, err := s.appendReadings(name, readings)
	return err
}

// detect takes the line that names the actor's code.
func (s *speedTrial) detect(name, file, code string, p plant, records int) (*contender, error) {
	if err := s.input(file, p.readings(records)); err != nil {
		return nil, err
	}
	return s.fileContender("Brume, "+name,
		file, fmt.Sprintf(detectActor, code), records, printsAs[change](changesIn(p.readings(records), 1)))
}

// buildDetect builds the Go module, unless another row has.
func (s *speedTrial) buildDetect() error {
	if _, err := os.Stat(s.path("detect.wasm")); err == nil {
		return nil
	}
	return s.module("plugins/detect", "detect.wasm")
}

func (s *speedTrial) goModule(name, file string) (*contender, error) {
	if err := s.buildDetect(); err != nil {
		return nil, err
	}
	return s.detect(name, file, detectModule, s.plant, s.records)
}

func (s *speedTrial) linked() (*contender, error) {
	return s.detect("linked actor", "readings.jsonl", `use = "detect"`, s.plant, s.records)
}

// example runs the job as another language's SDK has it.
func (s *speedTrial) example(language string) (*contender, error) {
	name := strings.ToLower(language)
	if err := s.module("sdk/"+name+"/examples/changes", name+".wasm"); err != nil {
		_, missing, _ := strings.Cut(err.Error(), "/changes: ")
		if !strings.Contains(missing, "is not installed") {
			return nil, err
		}
		s.say("There is no row for %s: %s", language, missing)
		return nil, nil
	}
	return s.detect(language+" module", "readings.jsonl", `wasm = "`+name+`.wasm"`, s.plant, s.records)
}

// withKeys gives each key at least two readings, since the first is only a baseline.
func (s *speedTrial) withKeys(keys int) (*contender, error) {
	if err := s.buildDetect(); err != nil {
		return nil, err
	}
	crowded := s.plant
	crowded.machines = keys
	return s.detect("Go module, "+grouped(keys)+" keys",
		fmt.Sprintf("keys-%d.jsonl", keys), detectModule, crowded, max(s.records, 2*keys))
}

// tenfold reads the input under ten names. The changes where one pass meets the next show that it read them all.
func (s *speedTrial) tenfold() (*contender, error) {
	const passes = 10
	readings := s.plant.readings(s.records)
	if err := s.buildDetect(); err != nil {
		return nil, err
	}
	if err := s.input("readings.jsonl", readings); err != nil {
		return nil, err
	}
	for i := range passes {
		name := fmt.Sprintf("pass-%d.jsonl", i)
		if err := os.Link(s.path("readings.jsonl"), s.path(name)); err != nil {
			return nil, err
		}
		s.inputs = append(s.inputs, name)
	}
	check := printsAs[change](changesIn(readings, passes))
	return s.fileContender("Brume, Go module, ten times",
		"pass-*.jsonl", fmt.Sprintf(detectActor, detectModule), passes*s.records, check)
}

func (s *speedTrial) scan() (*contender, error) {
	readings := s.plant.readings(s.records)
	if err := s.input("readings.jsonl", readings); err != nil {
		return nil, err
	}
	program, err := s.program("bench/scan")
	return &contender{
		name: "Bare native scan", records: s.records, check: printsAs[change](changesIn(readings, 1)),
		command: func() *exec.Cmd { return s.command(program, "readings.jsonl") },
	}, err
}

func (s *speedTrial) power() (*contender, error) {
	readings := s.plant.readings(s.records)
	if err := s.module("bench/actors/power", "power.wasm"); err != nil {
		return nil, err
	}
	if err := s.input("readings.jsonl", readings); err != nil {
		return nil, err
	}
	return s.fileContender("Brume, Go module, all emitted",
		"readings.jsonl", powerActor, s.records, printsSummaries(readings, true))
}

func (s *speedTrial) stockChanges() (*contender, error) {
	return s.stock("Stock Benthos", "changes.yaml", func(readings iter.Seq[reading]) func(string) error {
		return printsAs[change](changesIn(readings, 1))
	})
}

func (s *speedTrial) stockPower() (*contender, error) {
	return s.stock("Stock Benthos, all emitted", "power.yaml", func(readings iter.Seq[reading]) func(string) error {
		return printsSummaries(readings, false)
	})
}

// stock is Benthos as it comes, which gets a tenth of the input so as not to take all the time.
func (s *speedTrial) stock(
	name, config string, checkOf func(iter.Seq[reading]) func(string) error,
) (*contender, error) {
	records := s.records / 10
	if err := s.input("tenth.jsonl", s.plant.readings(records)); err != nil {
		return nil, err
	}
	program, err := s.program("bench/stock")
	return &contender{
		name: name, records: records, check: checkOf(s.plant.readings(records)),
		command: func() *exec.Cmd { return s.command(program, "run", filepath.Join(s.root, "bench/stock", config)) },
	}, err
}
