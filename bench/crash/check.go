package crash

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

// finish runs Brume undisturbed over the rest of the input, and returns when the inboxes have all that it sent.
func (t *trial) finish() error {
	if err := t.feed.close(); err != nil {
		return err
	}
	p, err := rig.Start(t.Resume(t.input))
	if err != nil {
		return err
	}
	defer t.keepLog(p)
	defer p.Kill()
	fed := t.feed.count()
	if t.input != "file" {
		// If something never comes, the comparison says what.
		err := cmp.Or(
			t.Await(p, "lines in the file", t.toFile.Count, fed),
			t.Await(p, "records in Kafka", t.toKafka.Count, fed),
			t.Await(p, "rows in PostgreSQL", t.toTable.Count, fed),
			t.Await(p, "MQTT messages", lab.DistinctIDs(t.toMQTT), fed))
		if err != nil {
			lab.Progress("%v", err)
		}
		_ = p.Cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it has ended already.
	}
	if status, err := p.Wait(); err != nil || status != 0 {
		return errors.Join(err, lab.Ended(p))
	}
	written := 0
	err = t.kafka.EachWritten(t.toKafka.Topic, func(*kgo.Record) { written++ })
	if err = errors.Join(err, t.Flush(t.kafka, t.toKafka), t.Flush(t.mqtt, t.toMQTT)); err != nil {
		return err
	}
	t.aborted = written - t.toKafka.Count()
	t.rows, err = t.toTable.text()
	return err
}

// check compares each output with an unbroken run's, and returns how many MQTT messages were repeats.
func (t *trial) check() (repeats int, err error) {
	want, err := t.UnbrokenTallies(lab.DEBSPlant(t.Seed).Readings(t.feed.count()))
	if err != nil {
		return 0, fmt.Errorf("the unbroken run: %w", err)
	}
	same := func(output string, got []string, ordered bool) error {
		want := want
		if !ordered {
			got, want = lab.ByKey(got), lab.ByKey(want)
		}
		if err := lab.SameRecords(got, want); err != nil {
			return fmt.Errorf("%s output: %w", output, err)
		}
		return nil
	}
	file, err := os.ReadFile(t.toFile.Path)
	if err != nil {
		return 0, err
	}
	kafka, kafkaRepeats, kafkaErr := lab.DropRepeats(t.toKafka.Messages)
	if kafkaRepeats > 0 {
		kafkaErr = fmt.Errorf("%d records in Kafka are repeats", kafkaRepeats)
	}
	mqtt, repeats, mqttErr := lab.DropRepeats(t.toMQTT.Messages)
	return repeats, errors.Join(kafkaErr, mqttErr,
		same("file", lab.TallyLines(string(file)), t.ordered), same("Kafka", kafka, false),
		same("MQTT", mqtt, t.ordered), same("PostgreSQL", lab.TallyLines(t.rows), t.ordered))
}
