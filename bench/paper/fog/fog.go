// Package fog reproduces two experiments of Alaasam (2021): streaming against batches, and a pipeline split between
// a site and a distant cloud against a whole one.
package fog

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// A experiment runs examples/fog in several arrangements, on the same readings.
type experiment struct {
	*lab.Lab
	// The readings up to the first result are sent beforehand, to show that every process is ready.
	warmUp, paced []lab.Reading
	// causes has the index of the reading that gives each result, and want the results' text.
	causes []int
	want   []string
}

// Declare is the lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	records := lab.Count(flags, "records", 1200, "readings in each run, at 100 a second")
	changeEvery := lab.Count(flags, "change-every", 10, "readings to one change, on average")
	period := lab.Count(flags, "period", 2, "seconds between batches; a second run takes twice that")
	roundTrip := lab.Count(flags, "round-trip", 30, "the link's round trip in milliseconds, half of it each way")
	return func(l *lab.Lab) error {
		f := &experiment{Lab: l}
		plant := lab.Plant{Seed: l.Seed, Machines: 1, ChangeEvery: *changeEvery, Step: pace}
		if err := f.prepare(plant, *records); err != nil {
			return err
		}
		short, delay := time.Duration(*period)*time.Second, time.Duration(*roundTrip)*time.Millisecond/2
		runs := []struct {
			name, published string
			run             func(*trial) error
			trial
		}{
			{name: "Response, streaming", published: "1.4 ms", run: f.streaming},
			{
				name: fmt.Sprint("Response, a batch every ", short), published: "11.1 min, every 30 min",
				run: f.batches(short),
			},
			{
				name: fmt.Sprint("Response, a batch every ", 2*short), published: "27.3 min, every 60 min",
				run: f.batches(2 * short),
			},
			{name: "Turnaround over the link, unsplit", run: f.overLink(delay, false)},
			{name: "Turnaround over the link, split", run: f.overLink(delay, true)},
		}
		rows := [][]string{{"From a reading to its result", "Mean", "Median", "Most", "Published mean"}}
		var means []float64
		for i := range runs {
			r := &runs[i]
			lab.Progress("%s", r.name)
			if err := r.run(&r.trial); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			if got, want := r.results.String(), strings.Join(f.want, "\n")+"\n"; got != want {
				return fmt.Errorf("%s: the results are\n%swant\n%s", r.name, got, want)
			}
			samples, mean := f.responses(&r.trial)
			means = append(means, mean)
			rows = append(rows, []string{
				r.name, lab.InMillis.Format(mean), lab.InMillis.Format(lab.Median(samples)),
				lab.InMillis.Format(slices.Max(samples)), r.published,
			})
		}
		l.Say("%s synthetic readings at 100 a second gave %d results, identical in all five runs. "+
			"The link adds %v each way.",
			lab.Grouped(len(f.paced)), len(f.want)-1, delay)
		l.Table(rows)
		f.reportLink(runs[3].link, runs[4].link)
		l.Say("Published figures are as reported by Alaasam (2021), on other hardware and other data. " +
			"Its turnarounds, which are for\n" +
			"other arrangements, are 1.3 ms on one node and 3.2 ms on two without durable state, " +
			"and 70.7 ms with state in Kafka.")
		l.AtLeast("Mean response of the shorter batches, over streaming's", means[1]/means[0], 10, lab.Times)
		l.AtMost("Records on the link when split", float64(runs[4].link.records), float64(f.changes()), lab.Whole)
		return nil
	}
}

func (f *experiment) reportLink(unsplit, split linkCounts) {
	row := func(name string, a, b int, published string) []string {
		return []string{name, lab.Grouped(a), lab.Grouped(b), lab.Times.Format(float64(a) / float64(b)), published}
	}
	f.Table([][]string{
		{"On the link", "Unsplit", "Split", "Fewer by", "Published"},
		row("Records", unsplit.records, split.records, "1,638,104 to 1,616 (1,014×)"),
		row("Kafka messages", unsplit.messages, split.messages, ""),
		row("Bytes to the cloud", unsplit.up, split.up, ""),
		row("Bytes back", unsplit.down, split.down, ""),
	})
}

// prepare makes the readings, works out their results without Brume, and writes the pipelines.
func (f *experiment) prepare(p lab.Plant, n int) error {
	readings := slices.Collect(p.Readings(n))
	const sensors = 3 // The first watched fields are sensors, and the rest their valves.
	var since [sensors][2]time.Time
	for i := 1; i < n; i++ {
		r := readings[i]
		for bit, name := range lab.Watched {
			value := r.Switches >> bit & 1
			switch then := &since[bit%sensors][value]; {
			case value == readings[i-1].Switches>>bit&1:
			case bit < sensors:
				*then = r.Time
			case !then.IsZero():
				f.causes = append(f.causes, i)
				f.want = append(f.want,
					fmt.Sprintf(`{"key":%q,"time":%q,"since":%q,"x":%q,"y":%q,"value":%d,"dt_ms":%d}`, r.Key(),
						r.Time.Format(time.RFC3339Nano), then.Format(time.RFC3339Nano), name, lab.Watched[bit-sensors],
						value, r.Time.Sub(*then).Milliseconds()))
			}
		}
	}
	if len(f.causes) < 2 {
		return errors.New("these readings give too few results; raise -records or lower -change-every")
	}
	// The last result then shows that all readings are through.
	f.warmUp, f.paced = readings[:f.causes[0]+1], readings[f.causes[0]+1:f.causes[len(f.causes)-1]+1]

	if err := os.CopyFS(f.Dir, os.DirFS(filepath.Join(f.Root, "examples", "fog"))); err != nil {
		return err
	}
	text, err := os.ReadFile(f.Path("fog.toml"))
	if err != nil {
		return err
	}
	fromFile := regexp.MustCompile(`(?m)^kafka = .*`).
		ReplaceAllLiteral(text, []byte(`file = { paths = ["${BATCH:-readings.jsonl}"] }`))
	if err := f.Pipeline("batch", "%s", fromFile); err != nil {
		return err
	}
	_, err = f.Measure(f.Command(f.Brume, "split", "fog.toml", "--via", "kafka://localhost:9092", "--out", "parts"))
	return err
}

// changes counts the paced readings that differ from the one before.
func (f *experiment) changes() (n int) {
	last := f.warmUp[len(f.warmUp)-1]
	for _, r := range f.paced {
		if r.Switches != last.Switches {
			n++
		}
		last = r
	}
	return n
}

// responses returns the milliseconds from each paced reading that has a result to that result.
func (f *experiment) responses(r *trial) (samples []float64, mean float64) {
	for i, cause := range f.causes[1:] {
		samples = append(samples, lab.Millis(r.results.Arrivals()[i+1].Sub(r.born[cause-len(f.warmUp)])))
		mean += samples[i] / float64(len(f.causes)-1)
	}
	return samples, mean
}
