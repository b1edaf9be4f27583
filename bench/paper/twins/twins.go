package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/rig"
)

// twinJob takes the twin's name, the host's, the input's component, the actor and the output's component.
const twinJob = `
name = %q

[state]
store = "kafka"
host = %q
session_timeout = "6s"

[input.readings]
%s
key = "@kafka_key"
time = "ts"
%s
[output.results]
from = ["job"]
%s
`

// A twin is one of two pipelines that do the same job on the same stream.
type twin struct {
	*lab
	*rig.Process
	broker      *kafkaBroker
	name, topic string
	results     *inbox
}

func twins(flags *flag.FlagSet) func(*lab) error {
	records := count(flags, "records", 20_000, "readings, at 1,000 a second")
	partitions := count(flags, "partitions", 4, "partitions of each topic")
	return func(l *lab) error {
		if err := l.module("bench/actors/tally", "tally.wasm"); err != nil {
			return err
		}
		b, err := l.kafka(*partitions, rig.KafkaOptions{})
		if err != nil {
			return err
		}
		defer b.Close()
		topic, err := b.newTopic()
		if err != nil {
			return err
		}
		unbroken := &twin{lab: l, broker: b, name: "unbroken", topic: topic}
		broken := &twin{lab: l, broker: b, name: "broken", topic: topic}
		for _, t := range []*twin{unbroken, broken} {
			if _, t.results, err = newInbox(b); err != nil {
				return err
			}
			defer t.results.stop()
			if err := t.start("first"); err != nil {
				return err
			}
			defer func() { t.Kill() }()
		}

		published := make(chan error, 1)
		go func() { published <- l.publishPaced(b, topic, *records) }()
		named, err := broken.replace("first", *records/4)
		if err != nil {
			return err
		}
		unnamed, err := broken.replace("second", *records/2)
		if err = errors.Join(err, <-published); err != nil {
			return err
		}
		want, err := unbroken.finish(*records)
		if err != nil {
			return err
		}
		got, err := broken.finish(*records)
		if err == nil {
			err = sameRecords(got, want)
		}
		if err != nil {
			return err
		}

		l.say("Two twins read %s synthetic readings from kfake, with %d partitions and their state in Kafka.\n"+
			"One is killed twice with SIGKILL, and its disk is deleted each time.", grouped(*records), *partitions)
		l.table([][]string{
			{"The replacement has", "From the kill until all partitions run"},
			{"The same host name", fmt.Sprintf("%.2f s", named.Seconds())},
			{"Another, and so waits for session_timeout = 6s", fmt.Sprintf("%.2f s", unnamed.Seconds())},
		})
		l.atLeast("Results of each twin", float64(len(got)), float64(*records), whole)
		l.last = fmt.Sprintf("%s records compared, all identical; recovery took %.2f s, "+
			"and %.2f s under a new host name", grouped(len(got)), named.Seconds(), unnamed.Seconds())
		return nil
	}
}

// publishPaced sends a thousand readings a second.
func (l *lab) publishPaced(b broker, topic string, records int) error {
	began := time.Now()
	return b.publish(topic, func(yield func(reading) bool) {
		for r := range debsPlant(l.seed).readings(records) {
			if l.sleep(time.Until(began.Add(time.Duration(r.index)*time.Millisecond))) != nil || !yield(r) {
				return
			}
		}
	})
}

// start starts a host with an empty disk.
func (t *twin) start(host string) (err error) {
	if err := t.write(t.name+".toml", twinJob, t.name, host, t.broker.input(t.topic, t.name), tallyActor,
		t.broker.output(t.results.topic)); err != nil {
		return err
	}
	t.Process, err = rig.Start(t.fresh(t.name))
	return err
}

// replace kills the twin once it has given so many results, and returns how long it then takes until all its partitions
// run again.
func (t *twin) replace(host string, after int) (time.Duration, error) {
	if err := t.await(t.Process, "results", t.results.count, after); err != nil {
		return 0, err
	}
	killed := time.Now()
	t.Kill()
	if err := t.start(host); err != nil {
		return 0, err
	}
	running := func() int { return strings.Count(t.Stderr.String(), "took over") }
	if err := t.await(t.Process, "partitions", running, t.broker.partitions); err != nil {
		return 0, err
	}
	err := t.await(t.Process, "results", t.results.count, t.results.count()+1)
	return time.Since(killed), err
}

// finish returns all that the twin has committed, key by key.
func (t *twin) finish(records int) (results []string, err error) {
	if err := t.await(t.Process, "results", t.results.count, records); err != nil {
		return nil, err
	}
	if status, err := t.Stop(syscall.SIGTERM); err != nil || status != 0 {
		return nil, errors.Join(err, ended(t.Process))
	}
	err = t.broker.EachCommitted(t.results.topic, func(r *kgo.Record) {
		results = append(results, string(r.Key)+" "+string(r.Value))
	})
	return byKey(results), err
}
