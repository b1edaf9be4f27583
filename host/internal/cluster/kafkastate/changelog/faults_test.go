package changelog

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// readTo is the change that says that an input has read its one topic up to an offset.
func readTo(in stream.Input, offset int64) store.Change {
	at := kafka.Position{{Name: kafka.Topics(in)[0], Cursors: []kafka.Cursor{{Offset: offset, Epoch: kafka.NoEpoch}}}}
	return store.Change{Key: store.Positions.Of(in.(*kafka.Source).Node), Value: at.Encode()}
}

func TestATaskCommitsOnWhenCoordinatorsMove(t *testing.T) {
	rig.EachKindOfTransaction(t, func(t *testing.T, k *rig.Kafka) {
		s, in := prepared(t, k, 1)
		w := fenced(t, s, in, 0)
		for offset := range int64(3) {
			for was := k.Fake.CoordinatorFor(s.name); k.Fake.CoordinatorFor(s.name) == was; {
				k.Fake.RehashCoordinators()
			}
			_, err := w.Commit([]store.Change{readTo(in, offset)})
			must.OK(t, err)
		}
	})
}

func TestTwoInputsOfOneTopicCommitOneOffset(t *testing.T) {
	t.Parallel()
	s, in := prepared(t, rig.StartKafka(t, rig.KafkaOptions{}), 1)
	w, other := fenced(t, s, in, 0), &kafka.Source{Topics: kafka.Topics(in), Node: "other"}
	w.Input(other, quiet)
	_, groups, err := w.encode([]store.Change{readTo(in, 1), readTo(other, 2)})
	if must.OK(t, err); len(groups[s.name]) != 1 {
		t.Fatalf("the offsets are %+v, which a broker may answer as one", groups)
	}
}

func TestATaskDoesNotWaitForAnothersBroker(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true, Brokers: 2})
	s, _ := prepared(t, k, 2)
	for partition := range int32(2) {
		must.OK(t, k.Fake.MoveTopicPartition(s.Changelog.Topic, partition, partition))
	}
	k.Fake.ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.KeepControl()
		return nil, errors.New("down"), k.Fake.CurrentNode() == 1
	})
	must.Equal(t, logged(t, s, 0), nil)
}

func TestALinkIsNotDrainedWhileItsRecordsAwaitTheirMarker(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	s, in := prepared(t, k, 1)
	w := fenced(t, s, in, 0)
	rec := stream.Enclose(&record.Carried{Record: record.Record{Payload: []byte("{}")}}, nil)
	w.LinkOutput("link", nil).(stream.Joiner).Join(stream.Resume{},
		[]stream.Outgoing{{Payload: rec.Payload, Meta: rec.Meta}})
	leaveOpen(t, w, w.staged[0])
	k.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.DropControl()
		// If it fails, nothing is unread.
		k.Fake.SleepControl(func() { _ = w.producer.EndTransaction(t.Context(), kgo.TryCommit) })
		return nil, nil, false
	})
	unread, err := s.Unread(patient(t), "link", 0, nil)
	if must.OK(t, err); !unread {
		t.Fatal("the record would have been left behind")
	}
}
