package soak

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

	"github.com/brume-edge/brume/bench/internal/lab"
)

// upJob takes an MQTT input and a Kafka output. Each reload reads what its file has gained.
const upJob = `
[input.readings]
%s
key = "machine"
time = "ts"
dedupe = "index"
dedupe_for = "5m"
` + lab.TallyActor + `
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
` + lab.TallyActor + `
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
	// step is the event time between two readings, so a window closes after 600.
	step = 100 * time.Millisecond
)

// A load is what goes into the pipelines and what comes out. All three inputs get the same readings.
type load struct {
	mqttTopic, kafkaTopic string
	toKafka, toMQTT       *lab.Inbox
	// published counts the readings that both brokers have, and logged those in the file.
	published atomic.Int64
	logged    int
	// rotated lists the earlier files of tallies.
	rotated []string
}

func (s *trial) readings(n int) iter.Seq[lab.Reading] {
	p := lab.DEBSPlant(s.Seed)
	p.Step = step
	return p.Readings(n)
}

func (s *trial) writePipelines() (err error) {
	if s.mqttTopic, err = s.mqtt.NewTopic("brume"); err != nil {
		return err
	}
	if s.kafkaTopic, err = s.kafka.NewTopic(); err != nil {
		return err
	}
	if s.toKafka, err = lab.NewInbox(s.kafka); err != nil {
		return err
	}
	if s.toMQTT, err = lab.NewInbox(s.mqtt); err != nil {
		return err
	}
	return errors.Join(s.Write("readings.jsonl", ""),
		s.Pipeline("up", upJob, s.mqtt.Input(s.mqttTopic, "brume"), s.kafka.Output(s.toKafka.Topic)),
		s.Pipeline("down", downJob, s.kafka.Input(s.kafkaTopic, "brume"), s.mqtt.Output(s.toMQTT.Topic)))
}

func (s *trial) closeInboxes() {
	for _, in := range []*lab.Inbox{s.toKafka, s.toMQTT} {
		if in != nil && in.Stop != nil {
			in.Stop()
		}
	}
}

// feed publishes at a steady rate until ctx ends.
func (s *trial) feed(ctx context.Context, rate int) error {
	next, release := iter.Pull(s.readings(math.MaxInt))
	defer release()
	for began := time.Now(); ctx.Err() == nil; time.Sleep(feedEvery) {
		due := make([]lab.Reading, int64(time.Since(began).Seconds()*float64(rate))-s.published.Load())
		for i := range due {
			due[i], _ = next()
		}
		s.publishing.Lock()
		err := cmp.Or(s.mqtt.Publish(s.mqttTopic, slices.Values(due)),
			s.kafka.Publish(s.kafkaTopic, slices.Values(due)))
		s.publishing.Unlock()
		if err != nil {
			return err
		}
		s.published.Add(int64(len(due)))
	}
	return nil
}

// rotateFiles rotates the output of tallies, and brings the input file level with the brokers.
func (s *trial) rotateFiles() error {
	if s.logged > 0 {
		s.rotated = append(s.rotated, s.Path(fmt.Sprint("tallies.jsonl.", len(s.rotated))))
		if err := os.Rename(s.Path("tallies.jsonl"), s.rotated[len(s.rotated)-1]); err != nil {
			return err
		}
	}
	all := slices.Collect(s.readings(int(s.published.Load())))
	_, err := s.AppendReadings("readings.jsonl", slices.Values(all[s.logged:]))
	s.logged = len(all)
	return err
}

// catchUp waits for the results of all that has been sent so far.
func (s *trial) catchUp() error {
	published := int(s.published.Load())
	reached := func(in *lab.Inbox) func() int {
		return func() int {
			messages, _ := in.Received()
			if len(messages) == 0 {
				return 0
			}
			return indexOf(string(messages[len(messages)-1].Payload)) + 1
		}
	}
	earlier := 0
	for _, path := range s.rotated {
		earlier += (&lab.LineCounter{Path: path}).Count()
	}
	tallies, singles := &lab.LineCounter{Path: s.Path("tallies.jsonl")}, &lab.LineCounter{Path: s.Path("singles.jsonl")}
	minutes := &lab.LineCounter{Path: s.Path("minutes.jsonl")}
	return errors.Join(
		s.Await(s.brume, "records in Kafka", reached(s.toKafka), published),
		s.Await(s.brume, "MQTT messages", reached(s.toMQTT), published),
		s.Await(s.brume, "lines of tallies", tallies.Count, s.logged-earlier),
		s.Await(s.brume, "windows of one reading", singles.Count, inClosedWindows(published)),
		s.Await(s.brume, "windows of machines", minutes.Count,
			inClosedWindows(published)/perWindow*lab.DEBSPlant(s.Seed).Machines))
}

func indexOf(tally string) (index int) {
	_, rest, _ := strings.Cut(tally, `"index":`)
	_, _ = fmt.Sscanf(rest, "%d", &index) // A wrong one is for check to find.
	return index
}

const perWindow = int(lab.WindowSize / step)

// inClosedWindows returns how many of the first n readings are in a window that a later one has closed.
func inClosedWindows(n int) int { return max(n-1, 0) / perWindow * perWindow }

// check compares each output with results computed without Brume.
func (s *trial) check() error {
	text := func(paths ...string) string {
		var all []byte
		for _, path := range paths {
			more, _ := os.ReadFile(path) // What is missing shows as missing results.
			all = append(all, more...)
		}
		return string(all)
	}
	tallies, closed := lab.TalliesOf(s.readings(s.logged)), s.readings(inClosedWindows(s.logged))
	var singles []string
	for r := range closed {
		start, power := r.Time.Truncate(lab.WindowSize), float64(r.Power[0])
		w := lab.Window{
			Key: fmt.Sprint(r.Index), Start: start, End: start.Add(lab.WindowSize), Count: 1, Mean: power, Max: power,
		}
		singles = append(singles, w.String())
	}
	var wrong error
	same := func(output string, got []string, err error, want []string) {
		if err = cmp.Or(err, lab.SameRecords(got, want)); err != nil {
			wrong = errors.Join(wrong, fmt.Errorf("%s: %w", output, err))
		}
	}
	messages, _ := s.toKafka.Received()
	got, repeats, err := lab.DropRepeats(messages)
	if repeats > 0 {
		err = fmt.Errorf("%d records are repeats", repeats)
	}
	same("MQTT to Kafka", got, err, tallies)
	messages, _ = s.toMQTT.Received()
	got, _, err = lab.DropRepeats(messages)
	same("Kafka to MQTT", got, err, tallies)
	same("file to file", lab.TallyLines(text(append(s.rotated, s.Path("tallies.jsonl"))...)), nil, tallies)
	got, err = lab.LinesAs[lab.Window](text(s.Path("minutes.jsonl")))
	same("windows of machines", lab.ByKey(got), err, lab.WindowsOf(closed, lab.WindowSize))
	got, err = lab.LinesAs[lab.Window](text(s.Path("singles.jsonl")))
	same("windows of one reading", lab.ByKey(got), err, lab.ByKey(singles))
	return wrong
}
