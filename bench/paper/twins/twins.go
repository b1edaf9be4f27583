// Package twins reproduces an experiment of Alaasam (2021): of two pipelines that do the same job, one is killed
// and replaced, and both must give the same results.
package twins

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

// A twin is one of two pipelines that do the same job on the same stream.
type twin struct {
	*lab.Lab
	*rig.Process
	broker      *lab.KafkaBroker
	name, topic string
	results     *lab.Inbox
}

// Declare is the lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	records := lab.Count(flags, "records", 20_000, "readings, at 1,000 a second")
	partitions := lab.Count(flags, "partitions", 4, "partitions of each topic")
	return func(l *lab.Lab) error {
		if err := l.Module("bench/actors/tally", "tally.wasm"); err != nil {
			return err
		}
		b, err := l.Kafka(*partitions, rig.KafkaOptions{})
		if err != nil {
			return err
		}
		defer b.Close()
		topic, err := b.NewTopic()
		if err != nil {
			return err
		}
		unbroken := &twin{Lab: l, broker: b, name: "unbroken", topic: topic}
		broken := &twin{Lab: l, broker: b, name: "broken", topic: topic}
		for _, t := range []*twin{unbroken, broken} {
			if t.results, err = lab.NewInbox(b); err != nil {
				return err
			}
			defer t.results.Stop()
			if err := t.start("first"); err != nil {
				return err
			}
			defer func() { t.Kill() }()
		}

		published := make(chan error, 1)
		go func() { published <- b.Publish(topic, lab.AtRate(lab.DEBSPlant(l.Seed).Readings(*records), 1000)) }()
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
			err = lab.SameRecords(got, want)
		}
		if err != nil {
			return err
		}

		l.Say("Two twins read %s synthetic readings from kfake, with %d partitions and their state in Kafka.\n"+
			"One is killed twice with SIGKILL, and its disk is deleted each time.", lab.Grouped(*records), *partitions)
		l.Table([][]string{
			{"The replacement has", "From the kill until all partitions run"},
			{"The same host name", fmt.Sprintf("%.2f s", named.Seconds())},
			{"Another, and so waits for session_timeout = 6s", fmt.Sprintf("%.2f s", unnamed.Seconds())},
		})
		l.AtLeast("Results of each twin", float64(len(got)), float64(*records), lab.Whole)
		l.Last = fmt.Sprintf("%s records compared, all identical; recovery took %.2f s, "+
			"and %.2f s under a new host name", lab.Grouped(len(got)), named.Seconds(), unnamed.Seconds())
		return nil
	}
}

// start starts a host with an empty disk.
func (t *twin) start(host string) (err error) {
	input, output := t.broker.Input(t.topic, t.name), t.broker.Output(t.results.Topic)
	if err := t.Write(t.name+".toml", lab.KafkaStateJob, t.name, host, input, lab.TallyActor, output); err != nil {
		return err
	}
	t.Process, err = rig.Start(t.Fresh(t.name))
	return err
}

// replace kills the twin once it has given so many results, and returns how long it then takes until all its partitions
// run again.
func (t *twin) replace(host string, after int) (time.Duration, error) {
	if err := t.Await(t.Process, "results", t.results.Count, after); err != nil {
		return 0, err
	}
	killed := time.Now()
	t.Kill()
	if err := t.start(host); err != nil {
		return 0, err
	}
	running := lab.Logged(t.Process, "took over")
	if err := t.Await(t.Process, "partitions", running, t.broker.Partitions); err != nil {
		return 0, err
	}
	err := t.Await(t.Process, "results", t.results.Count, t.results.Count()+1)
	return time.Since(killed), err
}

// finish returns all that the twin has committed, key by key.
func (t *twin) finish(records int) (results []string, err error) {
	if err := t.Await(t.Process, "results", t.results.Count, records); err != nil {
		return nil, err
	}
	if err := lab.Terminate(t.Process); err != nil {
		return nil, err
	}
	err = t.broker.EachCommitted(t.results.Topic, func(r *kgo.Record) {
		results = append(results, string(r.Key)+" "+string(r.Value))
	})
	return lab.ByKey(results), err
}
