package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/bench/actors/tally"
	"github.com/brume-edge/brume/internal/rig"
)

const tallyActor = `
[actor.job]
from = ["readings"]
wasm = "tally.wasm"
`

// finish lets Brume do the rest in peace, and returns when the inboxes have all that it sent.
func (o *ordeal) finish() error {
	if err := o.feed.close(); err != nil {
		return err
	}
	p, err := rig.Start(o.resume(o.input))
	if err != nil {
		return err
	}
	defer o.keepLog(p)
	defer p.Kill()
	fed := o.feed.count()
	if o.input != "file" {
		distinct := distinctIDs(o.toMQTT)
		// If something never comes, the comparison says what.
		if err := cmp.Or(o.await(p, "lines in the file", o.toFile.count, fed),
			o.await(p, "records in Kafka", o.toKafka.count, fed), o.await(p, "MQTT messages",
				distinct, fed)); err != nil {
			progress("%v", err)
		}
		_ = p.Cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it has ended already.
	}
	if status, err := p.Wait(); err != nil || status != 0 {
		return errors.Join(err, ended(p))
	}
	written := 0
	err = o.kafka.EachWritten(o.toKafka.topic, func(*kgo.Record) { written++ })
	if err = errors.Join(err, o.flush(o.kafka, o.toKafka), o.flush(o.mqtt, o.toMQTT)); err != nil {
		return err
	}
	o.aborted = written - o.toKafka.count()
	return nil
}

// flush sends a reading of each machine, and so one to each partition that has results, after
// Brume's last message. Once they have come, any late repeat has too. They are then taken out.
func (l *lab) flush(b broker, in *inbox) error {
	p := debsPlant(l.seed)
	if err := b.publish(in.topic, p.readings(p.machines)); err != nil {
		return err
	}
	isMarker := func(m message) bool { return bytes.HasPrefix(m.payload, []byte(`{"ts"`)) }
	markers, read := 0, 0
	if !rig.Until(func() bool {
		messages, _ := in.received()
		for ; read < len(messages); read++ {
			if isMarker(messages[read]) {
				markers++
			}
		}
		return markers >= p.machines || l.ctx.Err() != nil
	}) {
		return errors.New("a subscriber never got to the end of its topic")
	}
	in.stop()
	in.messages, in.arrivals = slices.DeleteFunc(in.messages, isMarker), nil
	return l.ctx.Err()
}

// check compares each output with an unbroken run's, and returns how many MQTT messages were repeats.
func (o *ordeal) check() (repeats int, err error) {
	want, err := o.unbrokenTallies(o.feed.count())
	if err != nil {
		return 0, fmt.Errorf("the unbroken run: %w", err)
	}
	same := func(output string, got []string, ordered bool) error {
		want := want
		if !ordered {
			got, want = byKey(got), byKey(want)
		}
		if err := sameRecords(got, want); err != nil {
			return fmt.Errorf("%s output: %w", output, err)
		}
		return nil
	}
	file, err := os.ReadFile(o.toFile.path)
	if err != nil {
		return 0, err
	}
	kafka, kafkaRepeats, kafkaErr := dropRepeats(o.toKafka.messages)
	if kafkaRepeats > 0 {
		kafkaErr = fmt.Errorf("%d records in Kafka are repeats", kafkaRepeats)
	}
	mqtt, repeats, mqttErr := dropRepeats(o.toMQTT.messages)
	return repeats, errors.Join(kafkaErr, mqttErr,
		same("file", tallyLines(string(file)), o.ordered), same("Kafka", kafka, false), same("MQTT", mqtt, o.ordered))
}

// dropRepeats keeps the first message of each brume_id. A repeat must have the same payload.
func dropRepeats(messages []message) (records []string, repeats int, err error) {
	seen := map[string][]byte{}
	for _, m := range messages {
		first, repeated := seen[m.id]
		switch {
		case m.id == "":
			return nil, 0, fmt.Errorf("%s has no %s", m.payload, idName)
		case !repeated:
			seen[m.id], records = m.payload, append(records, spellTally(string(m.payload)+"\n"))
		case bytes.Equal(first, m.payload):
			repeats++
		default:
			return nil, 0, fmt.Errorf("%s %s was given to both %s and %s", idName, m.id, first, m.payload)
		}
	}
	return records, repeats, nil
}

// spellTally puts a space after the key, as byKey wants, and keeps every other byte.
func spellTally(line string) string { return strings.Replace(line, ",", " ", 1) }

func tallyLines(text string) (records []string) {
	for line := range strings.Lines(text) {
		records = append(records, spellTally(line))
	}
	return records
}

// unbrokenTallies runs the actor over the same readings in one go, and holds that to a plain computation.
func (l *lab) unbrokenTallies(records int) ([]string, error) {
	const name = "unbroken.jsonl"
	readings := debsPlant(l.seed).readings(records)
	defer os.Remove(l.path(name))
	if _, err := l.appendReadings(name, readings); err != nil {
		return nil, err
	}
	if err := l.pipeline("unbroken", fileJob, name, tallyActor); err != nil {
		return nil, err
	}
	run, err := l.measure(l.fresh("unbroken"))
	if err != nil {
		return nil, err
	}
	results := tallyLines(run.stdout)
	return results, sameRecords(results, talliesOf(readings))
}

func talliesOf(readings iter.Seq[reading]) (results []string) {
	chains, indexes := map[int]int64{}, map[int][]int{}
	for r := range readings {
		chain, seen, lagged := tally.Mix(chains[r.machine], int64(r.index)), append(indexes[r.machine], r.index), 0
		if chains[r.machine], indexes[r.machine] = chain, seen; len(seen) > tally.Lag {
			lagged = seen[len(seen)-1-tally.Lag]
		}
		results = append(results, spellTally(fmt.Sprintf(
			`{"key":%q,"index":%d,"count":%d,"chain":%d,"lagged":%d}`+
				"\n", r.key(), r.index, len(seen), chain, lagged)))
	}
	return results
}
