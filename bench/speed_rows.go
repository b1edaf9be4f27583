package main

import (
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// fileContender is Brume, with state on disk, running one actor from files to standard output.
func fileContender(
	l *lab.Lab, name, files, actor string, records int, check func(string) error,
) (*lab.Contender, error) {
	id := strings.NewReplacer(" ", "-", ",", "").Replace(name)
	c := &lab.Contender{Name: name, Records: records, Check: check, Command: func() *exec.Cmd {
		return l.Fresh(id, "--final")
	}}
	return c, l.Pipeline(id, lab.FileJob, files, actor)
}

// input writes a file, unless another row has.
func (s *speedTrial) input(name string, readings iter.Seq[lab.Reading]) error {
	if slices.Contains(s.inputs, name) {
		return nil
	}
	lab.Progress("writing %s", name)
	s.inputs = append(s.inputs, name)
	_, err := s.AppendReadings(name, readings)
	return err
}

// detect takes the line that names the actor's code.
func (s *speedTrial) detect(name, file, code string, p lab.Plant, records int) (*lab.Contender, error) {
	if err := s.input(file, p.Readings(records)); err != nil {
		return nil, err
	}
	return fileContender(s.Lab, "Brume, "+name,
		file, fmt.Sprintf(lab.DetectActor, code),
		records, lab.PrintsAs[lab.Change](lab.ChangesIn(p.Readings(records), 1)))
}

// buildDetect builds the Go module, unless another row has.
func (s *speedTrial) buildDetect() error {
	if _, err := os.Stat(s.Path("detect.wasm")); err == nil {
		return nil
	}
	return s.Module("plugins/detect", "detect.wasm")
}

func (s *speedTrial) goModule(name, file string) (*lab.Contender, error) {
	if err := s.buildDetect(); err != nil {
		return nil, err
	}
	return s.detect(name, file, lab.DetectModule, s.plant, s.records)
}

func (s *speedTrial) linked() (*lab.Contender, error) {
	return s.detect("linked actor", "readings.jsonl", `use = "detect"`, s.plant, s.records)
}

// example runs the job as another language's SDK has it.
func (s *speedTrial) example(language string) (*lab.Contender, error) {
	name := strings.ToLower(language)
	if err := s.Module("sdk/"+name+"/examples/changes", name+".wasm"); err != nil {
		_, missing, _ := strings.Cut(err.Error(), "/changes: ")
		if !strings.Contains(missing, "is not installed") {
			return nil, err
		}
		s.Say("There is no row for %s: %s", language, missing)
		return nil, nil
	}
	return s.detect(language+" module", "readings.jsonl", `wasm = "`+name+`.wasm"`, s.plant, s.records)
}

// withKeys gives each key at least two readings, since the first is only a baseline.
func (s *speedTrial) withKeys(keys int) (*lab.Contender, error) {
	if err := s.buildDetect(); err != nil {
		return nil, err
	}
	crowded := s.plant
	crowded.Machines = keys
	return s.detect("Go module, "+lab.Grouped(keys)+" keys",
		fmt.Sprintf("keys-%d.jsonl", keys), lab.DetectModule, crowded, max(s.records, 2*keys))
}

// tenfold reads the input under ten names. The changes where one pass meets the next show that it read them all.
func (s *speedTrial) tenfold() (*lab.Contender, error) {
	const passes = 10
	readings := s.plant.Readings(s.records)
	if err := s.buildDetect(); err != nil {
		return nil, err
	}
	if err := s.input("readings.jsonl", readings); err != nil {
		return nil, err
	}
	for i := range passes {
		name := fmt.Sprintf("pass-%d.jsonl", i)
		if err := os.Link(s.Path("readings.jsonl"), s.Path(name)); err != nil {
			return nil, err
		}
		s.inputs = append(s.inputs, name)
	}
	check := lab.PrintsAs[lab.Change](lab.ChangesIn(readings, passes))
	return fileContender(s.Lab, "Brume, Go module, ten times",
		"pass-*.jsonl", fmt.Sprintf(lab.DetectActor, lab.DetectModule), passes*s.records, check)
}

func (s *speedTrial) scan() (*lab.Contender, error) {
	readings := s.plant.Readings(s.records)
	if err := s.input("readings.jsonl", readings); err != nil {
		return nil, err
	}
	program, err := s.Program("bench/scan")
	return &lab.Contender{
		Name: "Bare native scan", Records: s.records, Check: lab.PrintsAs[lab.Change](lab.ChangesIn(readings, 1)),
		Command: func() *exec.Cmd { return s.Command(program, "readings.jsonl") },
	}, err
}

func (s *speedTrial) power() (*lab.Contender, error) {
	readings := s.plant.Readings(s.records)
	if err := s.Module("bench/actors/power", "power.wasm"); err != nil {
		return nil, err
	}
	if err := s.input("readings.jsonl", readings); err != nil {
		return nil, err
	}
	return fileContender(s.Lab, "Brume, Go module, all emitted",
		"readings.jsonl", powerActor, s.records, printsSummaries(readings, true))
}

func (s *speedTrial) stockChanges() (*lab.Contender, error) {
	return s.stock("Stock Benthos", "changes.yaml", func(readings iter.Seq[lab.Reading]) func(string) error {
		return lab.PrintsAs[lab.Change](lab.ChangesIn(readings, 1))
	})
}

func (s *speedTrial) stockPower() (*lab.Contender, error) {
	return s.stock("Stock Benthos, all emitted", "power.yaml", func(readings iter.Seq[lab.Reading]) func(string) error {
		return printsSummaries(readings, false)
	})
}

// stock is Benthos as it comes, which gets a tenth of the input so as not to take all the time.
func (s *speedTrial) stock(
	name, config string, checkOf func(iter.Seq[lab.Reading]) func(string) error,
) (*lab.Contender, error) {
	records := s.records / 10
	if err := s.input("tenth.jsonl", s.plant.Readings(records)); err != nil {
		return nil, err
	}
	program, err := s.Program("bench/stock")
	return &lab.Contender{
		Name: name, Records: records, Check: checkOf(s.plant.Readings(records)),
		Command: func() *exec.Cmd { return s.Command(program, "run", filepath.Join(s.Root, "bench/stock", config)) },
	}, err
}
