package main

import (
	"fmt"
	"iter"
	"os"
	"strings"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// The nodes of the jobs that need no code.
const (
	// filterActor passes one reading in 200.
	filterActor = `
[actor.job]
from = ["readings"]
use = "select"
params.where = "mf01 >= 13199"
`
	// summaryActor does what powerActor does.
	summaryActor = `
[actor.job]
from = ["readings"]
use = "select"

[actor.job.params.fields]
machine = "key()"
time = "time()"
index = "index"
power_kw = "(mf01 + mf02 + mf03) / 1000"
imbalance = "(max(mf01, mf02, mf03) - min(mf01, mf02, mf03)) / (mf01 + mf02 + mf03)"
running = "bm05 == 1"
`
	lookupActor = `
[actor.job]
from = ["readings"]
use = "lookup"
params = { table = "assets.csv", on = "machine" }
`
	// lookupAndFilter looks up every reading, but like detect emits few.
	lookupAndFilter = `
[actor.named]
from = ["readings"]
use = "lookup"
params = { table = "assets.csv", on = "machine" }

[actor.job]
from = ["named"]
use = "select"
params.where = "asset == 'Press m7'"
`
	tableRows = 100_000
)

// rule runs a node over the usual input.
func (s *speedTrial) rule(name, actor string, check func(string) error) (*lab.Contender, error) {
	if err := s.input("readings.jsonl", s.plant.Readings(s.records)); err != nil {
		return nil, err
	}
	return fileContender(s.Lab, "Brume, "+name, "readings.jsonl", actor, s.records, check)
}

func (s *speedTrial) filter() (*lab.Contender, error) {
	return s.rule("select, one field tested", filterActor,
		printsReadings(s.plant.Readings(s.records), func(r lab.Reading) (string, bool) {
			return "}", r.Power[0] >= 13199
		}))
}

func (s *speedTrial) calculate() (*lab.Contender, error) {
	return s.rule("select, all emitted", summaryActor, printsSummaries(s.plant.Readings(s.records), true))
}

func (s *speedTrial) lookup() (*lab.Contender, error) {
	return s.withTable("lookup, then a filter", lookupAndFilter, func(r lab.Reading) bool { return r.Key() == "m7" })
}

// lookupAll emits every reading whole, so most of its time goes to storing and printing them.
func (s *speedTrial) lookupAll() (*lab.Contender, error) {
	return s.withTable("lookup, all emitted whole", lookupActor, func(lab.Reading) bool { return true })
}

// passAll is lookupAll with nothing to look up.
func (s *speedTrial) passAll() (*lab.Contender, error) {
	return s.rule("select, all emitted whole", strings.Replace(filterActor, "13199", "0", 1),
		printsReadings(s.plant.Readings(s.records), func(lab.Reading) (string, bool) { return "}", true }))
}

func (s *speedTrial) withTable(name, actors string, emits func(lab.Reading) bool) (*lab.Contender, error) {
	table := []byte("machine,asset,site\n")
	for i := range tableRows {
		table = fmt.Appendf(table, "m%d,Press m%[1]d,Hall %d\n", i, len(fmt.Sprint("m", i)))
	}
	if err := os.WriteFile(s.Path("assets.csv"), table, 0o600); err != nil {
		return nil, err
	}
	return s.rule(name, actors, printsReadings(s.plant.Readings(s.records), func(r lab.Reading) (string, bool) {
		return fmt.Sprintf(`,"asset":"Press %s","site":"Hall %d"}`, r.Key(), len(r.Key())), emits(r)
	}))
}

// printsReadings returns a check that there is a line for each wanted reading, with its index and the given ending.
func printsReadings(
	readings iter.Seq[lab.Reading], want func(lab.Reading) (ending string, wanted bool),
) func(string) error {
	return func(text string) error {
		for r := range readings {
			ending, wanted := want(r)
			if !wanted {
				continue
			}
			var line string
			line, text, _ = strings.Cut(text, "\n")
			if !strings.Contains(line, fmt.Sprintf(`"index":%d,`, r.Index)) || !strings.HasSuffix(line, ending) {
				return fmt.Errorf("wrong results: that for reading %d is %q", r.Index+1, line)
			}
		}
		if text != "" {
			return fmt.Errorf("wrong results: %d too many", strings.Count(text, "\n"))
		}
		return nil
	}
}
