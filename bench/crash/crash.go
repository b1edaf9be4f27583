// Package crash kills Brume again and again while it cuts connections and restarts servers. Every output must
// equal that of an unbroken run.
package crash

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// Declare is the lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	kills := lab.Count(flags, "kills", 200, "kills, shared among the inputs")
	inputs := flags.String("inputs", "file,mqtt,kafka", "the `inputs` to try, each with all four outputs")
	return func(l *lab.Lab) error {
		if err := l.Module("bench/actors/tally", "tally.wasm"); err != nil {
			return err
		}
		l.Say("Synthetic readings through a stateful Go module to a file, Kafka, MQTT and PostgreSQL at once, " +
			"while Brume is killed with SIGKILL.")
		rows := [][]string{
			{"Input", "Records", "Kills", "In flight", "At start-up", "Cuts", "Server restarts", "Kafka aborted",
				"MQTT repeats", "Outputs"},
		}
		names, inFlight, right := strings.Split(*inputs, ","), 0, 0
		if *kills < len(names) {
			return errors.New("-kills must give each input at least one")
		}
		var wrong error
		for i, input := range names {
			lab.Progress("%s input", input)
			t := &trial{Lab: l, input: input, random: rand.New(rand.NewPCG(l.Seed, uint64(i)))}
			if err := t.run((*kills + i) / len(names)); err != nil {
				return errors.Join(wrong, fmt.Errorf("%s input: %w", input, err))
			}
			verdict := "equal"
			repeats, err := t.check()
			if err != nil {
				verdict, wrong = "WRONG", errors.Join(wrong, fmt.Errorf("%s input: %w", input, err))
			} else {
				right++
			}
			inFlight += t.inFlight
			rows = append(rows, []string{
				input, lab.Grouped(t.feed.count()), lab.Grouped(t.kills), lab.Grouped(t.inFlight),
				lab.Grouped(t.atStart),
				lab.Grouped(t.cuts), lab.Grouped(t.restarts), lab.Grouped(t.aborted), lab.Grouped(repeats), verdict,
			})
		}
		l.Table(rows)
		l.AtLeast("Inputs whose four outputs equal an unbroken run's", float64(right), float64(len(names)), lab.Whole)
		l.AtLeast("Kills with work in flight", 100*float64(inFlight)/float64(*kills), 66, lab.Percent)
		return wrong
	}
}
