package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// upJob takes an MQTT input and a Kafka output. Each reload reads what its file has gained.
const upJob = `
[input.readings]
%s
key = "machine"
time = "ts"
dedupe = "index"
dedupe_for = "5m"
` + tallyActor + `
[output.cloud]
from = ["job"]
%s

[input.log]
file = { paths = ["readings.jsonl"] }
key = "machine"
time = "ts"

[actor.logged]
from = ["log"]
wasm = "tally.wasm"

[output.tallies]
from = ["logged"]
file = { path = "tallies.jsonl" }
`

// downJob takes a Kafka input and an MQTT output. For singles every key is new, and is never seen again.
const downJob = `
[state]
cache = "1MiB"

[input.readings]
%s
key = "machine"
time = "ts"
watermark = "input"
max_delay = "0s"
idle_after = "0s"
` + tallyActor + `
[output.site]
from = ["job"]
%s

[actor.minutes]
from = ["readings"]
use = "window"
params = { size = "1m", aggregates = { count = "count()", mean = "mean(mf01)", max = "max(mf01)" } }

[output.windows]
from = ["minutes"]
file = { path = "minutes.jsonl" }

[actor.singles]
from = ["readings"]
key = ["index"]
use = "window"
params = { size = "1m", aggregates = { count = "count()", mean = "mean(mf01)", max = "max(mf01)" } }

[output.each]
from = ["singles"]
file = { path = "singles.jsonl" }
`

const (
	feedEvery = 250 * time.Millisecond
	// soakStep is the event time between two readings, so a window closes after 600.
	soakStep = 100 * time.Millisecond
)

// A soakLoad is what goes into the pipelines and what comes out. All three inputs get the same readings.
type soakLoad struct {
	mqttTopic, kafkaTopic string
	toKafka, toMQTT       *inbox
	// published counts the readings that both brokers have, and logged those in the file.
	published atomic.Int64
	logged    int
	// rotated lists the earlier files of tallies.
	rotated []string
}

func (s *soaking) readings(n int) iter.Seq[reading] {
	p := debsPlant(s.seed)
	p.step = soakStep
	return p.readings(n)
}

func (s *soaking) writePipelines() (err error) {
	if s.mqttTopic, err = s.mqtt.newTopic("brume"); err != nil {
		return err
	}
	if s.kafkaTopic, err = s.kafka.newTopic(); err != nil {
		return err
	}
	if _, s.toKafka, err = newInbox(s.kafka); err != nil {
		return err
	}
	if _, s.toMQTT, err = newInbox(s.mqtt); err != nil {
		return err
	}
	return errors.Join(s.write("readings.jsonl", ""),
		s.pipeline("up", upJob, s.mqtt.input(s.mqttTopic, "brume"), s.kafka.output(s.toKafka.topic)),
		s.pipeline("down", downJob, s.kafka.input(s.kafkaTopic, "brume"), s.mqtt.output(s.toMQTT.topic)))
}

func (s *soaking) closeInboxes() {
	for _, in := range []*inbox{s.toKafka, s.toMQTT} {
		if in != nil && in.stop != nil {
			in.stop()
		}
	}
}

// feed publishes at a steady rate until ctx ends.
func (s *soaking) feed(ctx context.Context, rate int) error {
	next, release := iter.Pull(s.readings(math.MaxInt))
	defer release()
	for began := time.Now(); ctx.Err() == nil; time.Sleep(feedEvery) {
		due := make([]reading, int64(time.Since(began).Seconds()*float64(rate))-s.published.Load())
		for i := range due {
			due[i], _ = next()
		}
		s.steady.Lock()
		err := cmp.Or(s.mqtt.publish(s.mqttTopic, slices.Values(due)),
			s.kafka.publish(s.kafkaTopic, slices.Values(due)))
		s.steady.Unlock()
		if err != nil {
			return err
		}
		s.published.Add(int64(len(due)))
	}
	return nil
}

// turnFiles rotates the output of tallies, and brings the input file level with the brokers.
func (s *soaking) turnFiles() error {
	if s.logged > 0 {
		s.rotated = append(s.rotated, s.path(fmt.Sprint("tallies.jsonl.", len(s.rotated))))
		if err := os.Rename(s.path("tallies.jsonl"), s.rotated[len(s.rotated)-1]); err != nil {
			return err
		}
	}
	all := slices.Collect(s.readings(int(s.published.Load())))
	_, err := s.appendReadings("readings.jsonl", slices.Values(all[s.logged:]))
	s.logged = len(all)
	return err
}

// catchUp waits for the results of all that has been sent so far.
func (s *soaking) catchUp() error {
	published := int(s.published.Load())
	reached := func(in *inbox) func() int {
		return func() int {
			messages, _ := in.received()
			if len(messages) == 0 {
				return 0
			}
			return indexOf(string(messages[len(messages)-1].payload)) + 1
		}
	}
	earlier := 0
	for _, path := range s.rotated {
		earlier += (&lineCounter{path: path}).count()
	}
	tallies, singles := &lineCounter{path: s.path("tallies.jsonl")}, &lineCounter{path: s.path("singles.jsonl")}
	minutes := &lineCounter{path: s.path("minutes.jsonl")}
	return errors.Join(
		s.await(s.brume, "records in Kafka", reached(s.toKafka), published),
		s.await(s.brume, "MQTT messages", reached(s.toMQTT), published),
		s.await(s.brume, "lines of tallies", tallies.count, s.logged-earlier),
		s.await(s.brume, "windows of one reading", singles.count, inClosedWindows(published)),
		s.await(s.brume, "windows of machines", minutes.count,
			inClosedWindows(published)/perWindow*debsPlant(s.seed).machines))
}

func indexOf(tally string) (index int) {
	_, rest, _ := strings.Cut(tally, `"index":`)
	_, _ = fmt.Sscanf(rest, "%d", &index) // A wrong one is for check to find.
	return index
}

const perWindow = int(windowSize / soakStep)

// inClosedWindows returns how many of the first n readings are in a window that a later one has closed.
func inClosedWindows(n int) int { return max(n-1, 0) / perWindow * perWindow }

// check holds each output to a plain computation.
func (s *soaking) check() error {
	text := func(paths ...string) string {
		var all []byte
		for _, path := range paths {
			more, _ := os.ReadFile(path) // What is missing shows as missing results.
			all = append(all, more...)
		}
		return string(all)
	}
	tallies, closed := talliesOf(s.readings(s.logged)), s.readings(inClosedWindows(s.logged))
	var singles []string
	for r := range closed {
		start, power := r.time.Truncate(windowSize), float64(r.power[0])
		singles = append(singles, window{fmt.Sprint(r.index), start, start.Add(windowSize), 1, power, power}.String())
	}
	var wrong error
	same := func(output string, got []string, err error, want []string) {
		if err = cmp.Or(err, sameRecords(got, want)); err != nil {
			wrong = errors.Join(wrong, fmt.Errorf("%s: %w", output, err))
		}
	}
	messages, _ := s.toKafka.received()
	got, repeats, err := dropRepeats(messages)
	if repeats > 0 {
		err = fmt.Errorf("%d records are repeats", repeats)
	}
	same("MQTT to Kafka", got, err, tallies)
	messages, _ = s.toMQTT.received()
	got, _, err = dropRepeats(messages)
	same("Kafka to MQTT", got, err, tallies)
	same("file to file", tallyLines(text(append(s.rotated, s.path("tallies.jsonl"))...)), nil, tallies)
	got, err = linesAs[window](text(s.path("minutes.jsonl")))
	same("windows of machines", byKey(got), err, windowsOf(closed, windowSize))
	got, err = linesAs[window](text(s.path("singles.jsonl")))
	same("windows of one reading", byKey(got), err, byKey(singles))
	return wrong
}
