package main

import (
	"flag"
	"fmt"
	"os/exec"

	"github.com/brume-edge/brume/internal/rig"
)

const kafkaStore = "Brume, state in Kafka"

func kafka(flags *flag.FlagSet) func(*lab) error {
	sizes := declareRelaySizes(flags, 1_000_000, 200_000)
	partitions := count(flags, "partitions", 4, "partitions of each topic")
	return func(l *lab) error {
		b, err := l.kafka(*partitions, rig.KafkaOptions{})
		if err != nil {
			return err
		}
		defer b.Close()
		r, err := l.newRace(b, sizes,
			[]string{"Bare client, transactional", "-kafka", b.Seeds(), "-transactions"},
			[]string{"Bare client, plain", "-kafka", b.Seeds()})
		if err != nil {
			return err
		}
		r.relays = append(r.relays, relay{name: kafkaStore, command: func(to route) (*exec.Cmd, error) {
			actor := fmt.Sprintf(detectActor, detectModule)
			if to.forward {
				actor = forwardActor
			}
			err := l.pipeline("shared", twinJob, to.reader, "only", b.input(to.from, to.reader), actor, b.output(to.to))
			return l.fresh("shared"), err
		}})
		l.say("Synthetic readings from Kafka to Kafka through kfake, with %d partitions. "+
			"Brume runs a Go module, with state on disk or in Kafka.\n"+
			"It writes in transactions, so the targets use the transactional client. "+
			"Rates include start-up, and are the median of %d runs.",
			*partitions, *sizes.rounds)
		rates, err := r.throughput(false)
		if err != nil {
			return err
		}
		fileRate, err := l.fileRate(*sizes.records, *sizes.rounds)
		if err != nil {
			return err
		}
		l.say("From a file, Brume does the same job at %s records a second.", grouped(fileRate))
		l.atLeast("Rate to the lower of the bare client's and the file's", rates[0]/min(rates[1], fileRate), 0.5, times)
		if _, err := r.throughput(true); err != nil {
			return err
		}
		return r.latency()
	}
}

// fileRate is the first row of the speed benchmark.
func (l *lab) fileRate(records, rounds int) (float64, error) {
	readings := debsPlant(l.seed).readings(records)
	if _, err := l.appendReadings("readings.jsonl", readings); err != nil {
		return 0, err
	}
	c, err := l.fileContender("file", "readings.jsonl", fmt.Sprintf(detectActor, detectModule), records,
		printsAs[change](changesIn(readings, 1)))
	if err == nil {
		err = l.compare(rounds, c)
	}
	if err != nil {
		return 0, err
	}
	return c.rate(), nil
}
