package main

import (
	"flag"
	"fmt"
	"os/exec"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

const kafkaStore = "Brume, state in Kafka"

func kafka(flags *flag.FlagSet) func(*lab.Lab) error {
	sizes := declareRelaySizes(flags, 1_000_000, 200_000)
	partitions := lab.Count(flags, "partitions", 4, "partitions of each topic")
	return func(l *lab.Lab) error {
		b, err := l.Kafka(*partitions, rig.KafkaOptions{})
		if err != nil {
			return err
		}
		defer b.Close()
		r, err := newRace(l, b, sizes,
			[]string{"Bare client, transactional", "-kafka", b.Seeds(), "-transactions"},
			[]string{"Bare client, plain", "-kafka", b.Seeds()})
		if err != nil {
			return err
		}
		r.relays = append(r.relays, relay{name: kafkaStore, command: func(to route) (*exec.Cmd, error) {
			actor := fmt.Sprintf(lab.DetectActor, lab.DetectModule)
			if to.forward {
				actor = forwardActor
			}
			err := l.Pipeline("shared", lab.KafkaStateJob, to.reader, "only", b.Input(to.from, to.reader),
				actor, b.Output(to.to))
			return l.Fresh("shared"), err
		}})
		l.Say("Synthetic readings from Kafka to Kafka through kfake, with %d partitions. "+
			"Brume runs a Go module, with state on disk or in Kafka.\n"+
			"It writes in transactions, so the targets use the transactional client. "+
			"Rates include start-up, and are the median of %d runs.",
			*partitions, *sizes.rounds)
		rates, err := r.throughput(false)
		if err != nil {
			return err
		}
		fileRate, err := fileRate(l, *sizes.records, *sizes.rounds)
		if err != nil {
			return err
		}
		l.Say("From a file, Brume does the same job at %s records a second.", lab.Grouped(fileRate))
		l.AtLeast("Rate to the lower of the bare client's and the file's",
			rates[0]/min(rates[1], fileRate), 0.5, lab.Times)
		if rates, err = r.throughput(true); err != nil {
			return err
		}
		l.AtLeast("Rate to the bare client's, every record passed on", rates[0]/rates[1], 0.7, lab.Times)
		return r.latency()
	}
}

// fileRate is the first row of the speed benchmark.
func fileRate(l *lab.Lab, records, rounds int) (float64, error) {
	readings := lab.DEBSPlant(l.Seed).Readings(records)
	if _, err := l.AppendReadings("readings.jsonl", readings); err != nil {
		return 0, err
	}
	c, err := fileContender(l, "file", "readings.jsonl", fmt.Sprintf(lab.DetectActor, lab.DetectModule), records,
		lab.PrintsAs[lab.Change](lab.ChangesIn(readings, 1)))
	if err == nil {
		err = l.Compare(rounds, c)
	}
	if err != nil {
		return 0, err
	}
	return c.Rate(), nil
}
