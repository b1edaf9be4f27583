package kafka

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestRetentionRemovedTheOffset(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic := k.Topic(t, 1)
	produce(t, k, topic, 0, numbers(0, 2)...)
	in := startInput(t, k, newStore(), topic)
	in.take(3)
	in.kill()
	produce(t, k, topic, 0, numbers(3, 11)...)
	var before kadm.Offsets
	before.AddOffset(topic, 0, 10, -1)
	deleted, err := kadm.NewClient(client(t, k)).DeleteRecords(patient(t), before)
	must.OK(t, errors.Join(err, deleted.Error()))

	must.Fail(t, startInput(t, k, in.store, topic).fatal(), topic+" partition 0", "7 offsets (3 to 9)", "accept_gaps")
	in = startInput(t, k, in.store, topic, "accept_gaps: true")
	must.Equal(t, payloads(in.take(2)), numbers(10, 11))
	if !strings.Contains(in.log.String(), "7 offsets (3 to 9)") {
		t.Error("the gap was not logged")
	}
}

func TestRetentionOvertakesARunningInput(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	topic := k.Topic(t, 1)
	produce(t, k, topic, 0, numbers(0, 4)...)
	k.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.DropControl()
		k.Fake.SleepControl(func() {
			if err := k.Fake.DeleteRecords(topic, 0, 5); err != nil {
				t.Error(err)
			}
		})
		return nil, nil, false
	})
	in := startInput(t, k, newStore(), topic)
	in.connect()
	must.Fail(t, in.fatal(), "5 offsets (0 to 4)")
}

func TestTheTopicWasRecreated(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	topic := k.Topic(t, 1)
	produce(t, k, topic, 0, "old", "old")
	in := startInput(t, k, newStore(), topic)
	in.take(2)
	must.OK(t, k.Fake.DeleteTopic(topic))
	must.OK(t, k.CreateTopic(topic, 1))
	produce(t, k, topic, 0, numbers(1, 5)...) // so the stored offset is in range again

	must.Fail(t, in.fatal(), "made anew", "2 offsets", "accept_gaps")
	must.Fail(t, startInput(t, k, in.store, topic).fatal(), "made anew")
	must.Equal(t, payloads(startInput(t, k, in.store, topic, "accept_gaps: true").take(5)), numbers(1, 5))
}

func TestTheBrokersLostRecordsThatWereRead(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true, Brokers: 2})
	topic := k.Topic(t, 1)
	produce(t, k, topic, 0, numbers(0, 2)...)
	in := startInput(t, k, newStore(), topic)
	in.take(3)
	in.kill()
	// As if the old leader had served two more records, which the new one never got.
	at, err := DecodePosition(in.store.Position)
	must.OK(t, err)
	at[0].Cursors[0].Offset += 2
	in.store.Position = at.Encode()
	must.OK(t, k.Fake.MoveTopicPartition(topic, 0, 1-k.Fake.LeaderFor(topic, 0)))
	produce(t, k, topic, 0, numbers(3, 9)...)

	must.Fail(t, startInput(t, k, in.store, topic).fatal(), "no longer have 2 offsets (3 to 4)")
	must.Equal(t, payloads(startInput(t, k, in.store, topic, "accept_gaps: true").take(7)), numbers(3, 9))
}
