package main

import (
	"flag"
	"fmt"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// windowActor takes the line that names its code, the size and the slide.
const windowActor = `
[actor.job]
from = ["readings"]
%s
params = { size = "%s", slide = "%s", aggregates = { count = "count()", mean = "mean(mf01)", max = "max(mf01)" } }
`

// overlap is how many sliding windows hold each reading.
const overlap = 60

func windows(flags *flag.FlagSet) func(*lab.Lab) error {
	records := lab.Count(flags, "records", 1_000_000, "lines in each input")
	keys := lab.Count(flags, "keys", 100_000, "keys in the row with many")
	rate := lab.Count(flags, "rate", 10_000, "readings in a second of event time, over all keys")
	rounds := lab.Count(flags, "runs", 3, "runs to take the median of")
	modules := flags.Bool("modules", false, "run the actors as Go modules, instead of linked in")
	return func(l *lab.Lab) error {
		few := lab.DEBSPlant(l.Seed)
		few.Step = time.Second / time.Duration(*rate)
		many := few
		many.Machines = *keys
		for name, p := range map[string]lab.Plant{"few.jsonl": few, "many.jsonl": many} {
			if _, err := l.AppendReadings(name, p.Readings(*records)); err != nil {
				return err
			}
		}
		kind, code := "linked in", map[string]string{}
		for _, name := range []string{"detect", "window"} {
			if code[name] = fmt.Sprintf("use = %q", name); *modules {
				kind, code[name] = "Go modules", fmt.Sprintf(`wasm = "%s.wasm"`, name)
				if err := l.Module("plugins/"+name, name+".wasm"); err != nil {
					return err
				}
			}
		}
		l.Say("Count, mean and maximum over windows of %s, from a file to standard output. "+
			"Every row has %s synthetic readings\n"+
			"to a second of event time. The actors are %s, with state on disk. "+
			"The median of %d runs, start-up included.",
			lab.WindowSize, lab.Grouped(*rate), kind, *rounds)

		detect, err := fileContender(l, "Change detection", "few.jsonl", fmt.Sprintf(lab.DetectActor, code["detect"]),
			*records, lab.PrintsAs[lab.Change](lab.ChangesIn(few.Readings(*records), 1)))
		if err != nil {
			return err
		}
		rows := []*lab.Contender{detect}
		for _, row := range []struct {
			name, file string
			plant      lab.Plant
			slide      time.Duration
		}{
			{"Tumbling", "few.jsonl", few, lab.WindowSize},
			{"Sliding by " + (lab.WindowSize / overlap).String(), "few.jsonl", few, lab.WindowSize / overlap},
			{"Tumbling", "many.jsonl", many, lab.WindowSize},
		} {
			want := lab.WindowsOf(row.plant.Readings(*records), row.slide)
			name := fmt.Sprintf("%s, %s keys, %s results", row.name, lab.Grouped(row.plant.Machines),
				lab.Grouped(len(want)))
			c, err := fileContender(l, name,
				row.file, fmt.Sprintf(windowActor, code["window"], lab.WindowSize, row.slide),
				*records, func(text string) error {
					got, err := lab.LinesAs[lab.Window](text)
					if err != nil {
						return err
					}
					return lab.SameRecords(lab.ByKey(got), want)
				})
			if rows = append(rows, c); err != nil {
				return err
			}
		}
		if err := l.Compare(*rounds, rows...); err != nil {
			return err
		}

		l.Contenders(rows...)
		tumbling, sliding, crowded := rows[1], rows[2], rows[3]
		l.AtLeast("Tumbling rate to that of change detection", tumbling.Rate()/detect.Rate(), 0.5, lab.Times)
		l.AtLeast("Sliding rate to the tumbling rate", sliding.Rate()/tumbling.Rate(), 0.5, lab.Times)
		l.AtLeast("Rate with many keys to that with 100", crowded.Rate()/tumbling.Rate(), 1.0/3, lab.Times)
		l.AtMost("Heap with many keys", crowded.Heap(), 150, lab.InMiB)
		return nil
	}
}
