package main

import (
	"flag"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"
)

// windowActor takes the line that names its code, the size and the slide.
const windowActor = `
[actor.job]
from = ["readings"]
%s
params = { size = "%s", slide = "%s", aggregates = { count = "count()", mean = "mean(mf01)", max = "max(mf01)" } }
`

const (
	windowSize = time.Minute
	overlap    = 60
)

func windows(flags *flag.FlagSet) func(*lab) error {
	records := count(flags, "records", 1_000_000, "lines in each input")
	keys := count(flags, "keys", 100_000, "keys in the row with many")
	rate := count(flags, "rate", 10_000, "readings in a second of event time, over all keys")
	rounds := count(flags, "runs", 3, "runs to take the median of")
	modules := flags.Bool("modules", false, "run the actors as Go modules, instead of linked in")
	return func(l *lab) error {
		few := debsPlant(l.seed)
		few.step = time.Second / time.Duration(*rate)
		many := few
		many.machines = *keys
		for name, p := range map[string]plant{"few.jsonl": few, "many.jsonl": many} {
			if _, err := l.appendReadings(name, p.readings(*records)); err != nil {
				return err
			}
		}
		kind, code := "linked in", map[string]string{}
		for _, name := range []string{"detect", "window"} {
			if code[name] = fmt.Sprintf("use = %q", name); *modules {
				kind, code[name] = "Go modules", fmt.Sprintf(`wasm = "%s.wasm"`, name)
				if err := l.module("plugins/"+name, name+".wasm"); err != nil {
					return err
				}
			}
		}
		l.say("Count, mean and maximum over windows of %s, from a file to standard output. "+
			"Every row has %s synthetic readings\n"+
			"to a second of event time. The actors are %s, with state on disk. "+
			"The median of %d runs, start-up included.",
			windowSize, grouped(*rate), kind, *rounds)

		detect, err := l.fileContender("Change detection", "few.jsonl", fmt.Sprintf(detectActor, code["detect"]),
			*records, printsAs[change](changesIn(few.readings(*records), 1)))
		if err != nil {
			return err
		}
		rows := []*contender{detect}
		for _, row := range []struct {
			name, file string
			plant      plant
			slide      time.Duration
		}{
			{"Tumbling", "few.jsonl", few, windowSize},
			{"Sliding by " + (windowSize / overlap).String(), "few.jsonl", few, windowSize / overlap},
			{"Tumbling", "many.jsonl", many, windowSize},
		} {
			want := windowsOf(row.plant.readings(*records), row.slide)
			name := fmt.Sprintf("%s, %s keys, %s results", row.name, grouped(row.plant.machines), grouped(len(want)))
			c, err := l.fileContender(name, row.file, fmt.Sprintf(windowActor, code["window"], windowSize, row.slide),
				*records, func(text string) error {
					got, err := linesAs[window](text)
					if err != nil {
						return err
					}
					return sameRecords(byKey(got), want)
				})
			if rows = append(rows, c); err != nil {
				return err
			}
		}
		if err := l.compare(*rounds, rows...); err != nil {
			return err
		}

		l.contenders(rows...)
		tumbling, sliding, crowded := rows[1], rows[2], rows[3]
		l.atLeast("Tumbling rate to that of change detection", tumbling.rate()/detect.rate(), 0.5, times)
		l.atLeast("Sliding rate to the tumbling rate", sliding.rate()/tumbling.rate(), 0.5, times)
		l.atLeast("Rate with many keys to that with 100", crowded.rate()/tumbling.rate(), 1.0/3, times)
		l.atMost("Heap with many keys", crowded.heap(), 150, inMiB)
		return nil
	}
}

// A window is a result of that actor.
type window struct {
	Key        string
	Start, End time.Time
	Count      int
	Mean, Max  float64
}

// String gives the mean as a sum, which is whole, so that the order of additions does not matter.
func (w window) String() string {
	return fmt.Sprintf("%s %s to %s: count %d, sum %.0f, max %v",
		w.Key, w.Start.Format(time.RFC3339Nano), w.End.Format(time.RFC3339Nano),
		w.Count, math.Round(w.Mean*float64(w.Count)), w.Max)
}

// windowsOf works out each window from all of its readings, and returns them as byKey would.
func windowsOf(readings iter.Seq[reading], slide time.Duration) (results []string) {
	machines := map[int][]reading{}
	for r := range readings {
		machines[r.machine] = append(machines[r.machine], r)
	}
	for _, all := range machines {
		from := func(t time.Time) int {
			i, _ := slices.BinarySearchFunc(all, t, func(r reading, t time.Time) int { return r.time.Compare(t) })
			return i
		}
		for start := plantStart.Add(slide - windowSize); from(start) < len(all); start = start.Add(slide) {
			w, sum := window{Key: all[0].key(), Start: start, End: start.Add(windowSize)}, 0.0
			for _, r := range all[from(w.Start):from(w.End)] {
				w.Count, sum, w.Max = w.Count+1, sum+float64(r.power[0]), max(w.Max, float64(r.power[0]))
			}
			if w.Count > 0 {
				w.Mean = sum / float64(w.Count)
				results = append(results, w.String())
			}
		}
	}
	return byKey(results)
}
