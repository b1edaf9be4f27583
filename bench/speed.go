package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// A speedRow prepares a contender. That is nil if the row's compiler is not installed.
type speedRow struct {
	id      string
	prepare func(*speedTrial) (*lab.Contender, error)
}

// speedStages has the rows. Those of a stage run in turns, and its inputs are removed before the next.
var speedStages = [][]speedRow{
	{
		{"go", func(s *speedTrial) (*lab.Contender, error) { return s.goModule("Go module", "readings.jsonl") }},
		{"csv", func(s *speedTrial) (*lab.Contender, error) { return s.goModule("Go module, CSV", "readings.csv") }},
		{"avro", func(s *speedTrial) (*lab.Contender, error) { return s.goModule("Go module, Avro", "readings.avro") }},
		{"tenfold", (*speedTrial).tenfold},
		{"linked", (*speedTrial).linked},
		{"rust", func(s *speedTrial) (*lab.Contender, error) { return s.example("Rust") }},
		{"c", func(s *speedTrial) (*lab.Contender, error) { return s.example("C") }},
		{"stock", (*speedTrial).stockChanges},
		{"scan", (*speedTrial).scan},
		{"emit", (*speedTrial).power},
		{"stock-emit", (*speedTrial).stockPower},
		{"filter", (*speedTrial).filter},
		{"select", (*speedTrial).calculate},
		{"lookup", (*speedTrial).lookup},
		{"lookup-emit", (*speedTrial).lookupAll},
		{"pass", (*speedTrial).passAll},
		{"script", (*speedTrial).script},
		{"dedupe", (*speedTrial).dedupe},
		{"join", (*speedTrial).joinMachines},
		{"join-keys", (*speedTrial).joinParts},
		{"pattern", (*speedTrial).pattern},
		{"pattern-delay", (*speedTrial).patternDelayed},
	},
	{{"keys", func(s *speedTrial) (*lab.Contender, error) { return s.withKeys(100_000) }}},
	{{"million-keys", func(s *speedTrial) (*lab.Contender, error) { return s.withKeys(1_000_000) }}},
}

func speed(flags *flag.FlagSet) func(*lab.Lab) error {
	records := lab.Count(flags, "records", 1_000_000, "readings in the input")
	rounds := lab.Count(flags, "runs", 3, "runs to take the median of")
	var all []string
	for _, row := range slices.Concat(speedStages...) {
		all = append(all, row.id)
	}
	chosen := all
	flags.Func("rows", "run only the rows in this `list` (default "+strings.Join(all, ",")+")",
		func(text string) error {
			chosen = strings.Split(text, ",")
			for _, id := range chosen {
				if !slices.Contains(all, id) {
					return fmt.Errorf("%q is no row", id)
				}
			}
			return nil
		})
	return func(l *lab.Lab) error {
		s := speedTrial{Lab: l, plant: lab.DEBSPlant(l.Seed), records: *records}
		return s.run(chosen, *rounds)
	}
}

type speedTrial struct {
	*lab.Lab
	plant   lab.Plant
	records int
	// inputs names the files that this stage has written.
	inputs []string
}

func (s *speedTrial) run(chosen []string, rounds int) error {
	s.Say("Synthetic readings of 56 fields, from a file to standard output. "+
		"Unless a row says otherwise, they are JSON with %d keys,\n"+
		"and the job is to detect the one change in %s. Brume's state is on disk. "+
		"The median of %d runs, start-up included.",
		s.plant.Machines, lab.Grouped(s.plant.ChangeEvery), rounds)
	byID := map[string]*lab.Contender{}
	var table []*lab.Contender
	for _, stage := range speedStages {
		first := len(table)
		for _, row := range stage {
			if !slices.Contains(chosen, row.id) {
				continue
			}
			c, err := row.prepare(s)
			if err != nil {
				return err
			}
			if c != nil {
				byID[row.id], table = c, append(table, c)
			}
		}
		if err := s.runStage(rounds, table[first:]); err != nil {
			return err
		}
	}
	s.Contenders(table...)
	s.judge(byID)
	return nil
}

func (s *speedTrial) runStage(rounds int, rows []*lab.Contender) error {
	if len(rows) == 0 {
		return nil
	}
	if err := s.Compare(rounds, rows...); err != nil || s.Keep {
		return err
	}
	for ; len(s.inputs) > 0; s.inputs = s.inputs[1:] {
		if err := os.Remove(s.Path(s.inputs[0])); err != nil {
			return err
		}
	}
	return nil
}

// judge holds the rows to the targets, apart from those whose rows did not run.
func (s *speedTrial) judge(rows map[string]*lab.Contender) {
	for _, t := range []struct {
		what, row, other string
		want             float64
	}{
		{"Go module's rate to stock Benthos's", "go", "stock", 30},
		{"Go module's rate to the linked actor's", "go", "linked", 0.6},
		{"Rate with CSV to that with JSON", "csv", "go", 1},
		{"Rate with Avro to that with JSON", "avro", "go", 1},
		{"Rate to stock Benthos's, all emitted", "emit", "stock-emit", 10},
		{"Rate of select's filter to detect's", "filter", "linked", 1},
		{"Rate of select, all emitted, to detect's", "select", "linked", 0.55},
		{"Rate of the Go module, all emitted, to detect's", "emit", "go", 0.55},
		{"Rate with 100,000 keys to that with 100", "keys", "go", 0.6},
		{"Rate with a million keys to that with 100", "million-keys", "go", 0.35},
		{"Go module's rate to the bare native scan's", "go", "scan", 0.55},
		{"Rate of lookup in 100,000 rows, then a filter, to detect's", "lookup", "linked", 0.5},
		{"Rate with dedupe to detect's", "dedupe", "linked", 0.3},
		{"Rate of join to detect's", "join", "linked", 0.3},
		{"Rate of join, with a key for each pair, to detect's", "join-keys", "linked", 0.3},
		{"Rate of pattern to detect's", "pattern", "linked", 0.3},
	} {
		if row, other := rows[t.row], rows[t.other]; row != nil && other != nil {
			s.AtLeast(t.what, row.Rate()/other.Rate(), t.want, lab.Times)
		}
	}
	if script := rows["script"]; script != nil {
		s.AtLeast("A script's records a second", script.Rate(), 100_000, lab.Whole)
	}
	module := rows["go"]
	if module == nil {
		return
	}
	s.AtMost("Go module's peak memory", module.Peak(), 90, lab.InMiB)
	if tenfold := rows["tenfold"]; tenfold != nil {
		s.AtMost("The same at ten times the input", tenfold.Peak(), 90, lab.InMiB)
		s.AtMost("The second of those to the first, allowing for noise", tenfold.Peak()/module.Peak(), 1.1, lab.Times)
	}
}
