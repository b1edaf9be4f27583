package main

import (
	"fmt"
	"iter"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// The rows of speed that store something for every record.
const (
	// One reading in resendEvery comes again, resendAfter readings later.
	resendEvery, resendAfter = 100, 10_000

	// joinJob takes the field to pair by, and the param within.
	joinJob = `
[input.drives]
file = { paths = ["drives.jsonl"] }
key = %[1]q
time = "ts"

[input.meters]
file = { paths = ["meters.jsonl"] }
key = %[1]q
time = "ts"

[actor.job]
from = ["drives", "meters"]
use = "join"
params = { left = "drives", right = "meters", within = %[2]q }

[output.results]
from = ["job"]
stdout = {}
`
	// meterDelay is how long after a drive's reading that of its meter is taken.
	meterDelay = 3 * time.Millisecond

	// In patternActor the last step depends on the first, so no reading can be ruled out by itself.
	patternActor = `
[actor.job]
from = ["readings"]
use = "pattern"
params.within = "5s"
params.steps = [
  { name = "surge", where = "mf01 >= 13198" },
  { name = "strain", where = "mf02 >= 14490" },
  { name = "sag", where = "mf03 <= surge.mf01 - 5195" },
]
`
	patternWithin = 5 * time.Second
)

// dedupe remembers every reading's index, and detects changes. A repeat that got through could show as a change.
func (s *speedTrial) dedupe() (*lab.Contender, error) {
	readings := s.plant.Readings(s.records)
	if err := s.input("resent.jsonl", withRepeats(readings)); err != nil {
		return nil, err
	}
	job := `dedupe = "index"` + fmt.Sprintf(lab.DetectActor, `use = "detect"`)
	return fileContender(s.Lab, "Brume, dedupe, then detect", "resent.jsonl", job, s.records,
		lab.PrintsAs[lab.Change](lab.ChangesIn(readings, 1)))
}

func withRepeats(readings iter.Seq[lab.Reading]) iter.Seq[lab.Reading] {
	return func(yield func(lab.Reading) bool) {
		var earlier [resendAfter]lab.Reading
		for r := range readings {
			old := &earlier[r.Index%resendAfter]
			if !yield(r) || r.Index >= resendAfter && r.Index%resendEvery == 0 && !yield(*old) {
				return
			}
			*old = r
		}
	}
}

// joinMachines pairs the readings of two devices on each machine.
func (s *speedTrial) joinMachines() (*lab.Contender, error) {
	return s.join("machine", "10ms", lab.Reading.Key)
}

// joinParts has a key for each pair, as with serial numbers, and holds every reading for half a minute.
func (s *speedTrial) joinParts() (*lab.Contender, error) {
	return s.join("index", "30s", func(r lab.Reading) string { return strconv.Itoa(r.Index) })
}

// join reads half of the records from each of two files, and emits them all, whole, in pairs.
func (s *speedTrial) join(field, within string, keyOf func(lab.Reading) string) (*lab.Contender, error) {
	other := s.plant
	other.Seed++
	drives, meters := slices.Collect(s.plant.Readings(s.records/2)), slices.Collect(other.Readings(s.records/2))
	for i := range meters {
		meters[i].Time = meters[i].Time.Add(meterDelay)
	}
	if err := s.input("drives.jsonl", slices.Values(drives)); err != nil {
		return nil, err
	}
	if err := s.input("meters.jsonl", slices.Values(meters)); err != nil {
		return nil, err
	}
	id := "join-" + field
	return &lab.Contender{
		Name: "Brume, join by " + field, Records: 2 * len(drives),
		Command: func() *exec.Cmd { return s.Fresh(id, "--final") },
		// Whichever file is ahead, its partners come in order.
		Check: printsLines(func(yield func(string) bool) {
			for i, drive := range drives {
				if !yield(fmt.Sprintf(`{"key":%q,"time":%q,"left":%s,"right":%s}`, keyOf(drive),
					meters[i].Time.Format(time.RFC3339Nano), drive.AppendJSON(nil), meters[i].AppendJSON(nil))) {
					return
				}
			}
		}),
	}, s.Pipeline(id, joinJob, field, within)
}

func (s *speedTrial) pattern() (*lab.Contender, error) {
	return s.matches("pattern of three steps", patternActor)
}

// patternDelayed allows for late readings, as a live input does. So every one is stored until the watermark passes it.
func (s *speedTrial) patternDelayed() (*lab.Contender, error) {
	return s.matches("pattern, readings held 5 s", `max_delay = "5s"`+patternActor)
}

func (s *speedTrial) matches(name, job string) (*lab.Contender, error) {
	return s.rule(name, job, func(text string) error {
		return lab.SameRecords(slices.Sorted(strings.Lines(text)),
			slices.Sorted(matchesIn(s.plant.Readings(s.records))))
	})
}

// matchesIn gives the lines that patternActor should print.
func matchesIn(readings iter.Seq[lab.Reading]) iter.Seq[string] {
	return func(yield func(string) bool) {
		begun := map[string][][]lab.Reading{}
		for r := range readings {
			partials := slices.DeleteFunc(begun[r.Key()], func(m []lab.Reading) bool {
				return r.Time.Sub(m[0].Time) > patternWithin
			})
			if i := slices.IndexFunc(partials, func(m []lab.Reading) bool {
				return len(m) == 2 && r.Power[2] <= m[0].Power[0]-5195
			}); i >= 0 {
				m := partials[i]
				delete(begun, r.Key())
				if !yield(fmt.Sprintf(
					`{"key":%q,"start":%q,"end":%q,"matched":{"surge":[%s],"strain":[%s],"sag":[%s]}}`+"\n",
					r.Key(), m[0].Time.Format(time.RFC3339Nano), r.Time.Format(time.RFC3339Nano),
					m[0].AppendJSON(nil), m[1].AppendJSON(nil), r.AppendJSON(nil))) {
					return
				}
				continue
			}
			for i, m := range partials {
				if len(m) == 1 && r.Power[1] >= 14490 {
					partials[i] = append(m, r)
				}
			}
			if r.Power[0] >= 13198 {
				partials = append(partials, []lab.Reading{r})
			}
			begun[r.Key()] = partials
		}
	}
}

// printsLines returns a check that the output is exactly the wanted lines.
func printsLines(want iter.Seq[string]) func(string) error {
	return func(text string) error {
		for wanted := range want {
			var line string
			if line, text, _ = strings.Cut(text, "\n"); line != wanted {
				return fmt.Errorf("wrong results:\n  got  %s\n  want %s", line, wanted)
			}
		}
		if text != "" {
			return fmt.Errorf("wrong results: %d too many", strings.Count(text, "\n"))
		}
		return nil
	}
}
