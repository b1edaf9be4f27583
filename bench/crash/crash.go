package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
)

func crash(flags *flag.FlagSet) func(*lab) error {
	kills := count(flags, "kills", 200, "kills, shared among the inputs")
	inputs := flags.String("inputs", "file,mqtt,kafka", "the `inputs` to try, each with all three outputs")
	return func(l *lab) error {
		if err := l.module("bench/actors/tally", "tally.wasm"); err != nil {
			return err
		}
		l.say("Synthetic readings through a stateful Go module to a file, Kafka and MQTT at once, " +
			"while Brume is killed with SIGKILL.")
		rows := [][]string{
			{"Input", "Records", "Kills", "In flight", "At start-up", "Cuts", "Broker restarts", "Kafka aborted",
				"MQTT repeats", "Outputs"},
		}
		names, inFlight, right := strings.Split(*inputs, ","), 0, 0
		if *kills < len(names) {
			return errors.New("-kills must give each input at least one")
		}
		var wrong error
		for i, input := range names {
			progress("%s input", input)
			o := &ordeal{lab: l, input: input, random: rand.New(rand.NewPCG(l.seed, uint64(i)))}
			if err := o.run((*kills + i) / len(names)); err != nil {
				return fmt.Errorf("%s input: %w", input, err)
			}
			verdict := "equal"
			repeats, err := o.check()
			if err != nil {
				verdict, wrong = "WRONG", errors.Join(wrong, fmt.Errorf("%s input: %w", input, err))
			} else {
				right++
			}
			inFlight += o.inFlight
			rows = append(rows, []string{
				input, grouped(o.feed.count()), grouped(o.kills), grouped(o.inFlight), grouped(o.atStart),
				grouped(o.cuts), grouped(o.restarts), grouped(o.aborted), grouped(repeats), verdict,
			})
		}
		l.table(rows)
		l.atLeast("Inputs whose three outputs equal an unbroken run's", float64(right), float64(len(names)), whole)
		l.atLeast("Kills with work in flight", 100*float64(inFlight)/float64(*kills), 66, percent)
		return wrong
	}
}
