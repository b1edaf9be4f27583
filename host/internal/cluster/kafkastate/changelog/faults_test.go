package kafka

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/rig"
)

// readTo is the change that says that an input has read its one topic up to an offset.
func readTo(in stream.Input, offset int64) store.Change {
	at := Position{{Name: Topics(in)[0], Cursors: []Cursor{{offset, NoEpoch}}}}
	return store.Change{Key: store.Positions.Of(in.(*Source).Node), Value: at.Encode()}
}

func TestATaskCommitsOnWhenCoordinatorsMove(t *testing.T) {
	eachKindOfTransaction(t, func(t *testing.T, k *rig.Kafka) {
		s, in := prepared(t, k, 1)
		w := fenced(t, s, in, 0)
		for offset := range int64(3) {
			for was := k.Fake.CoordinatorFor(s.name); k.Fake.CoordinatorFor(s.name) == was; {
				k.Fake.RehashCoordinators()
			}
			_, err := w.Commit([]store.Change{readTo(in, offset)})
			check(t, err)
		}
	})
}

func TestTwoInputsOfOneTopicCommitOneOffset(t *testing.T) {
	t.Parallel()
	s, in := prepared(t, rig.StartKafka(t, rig.KafkaOptions{}), 1)
	w, other := fenced(t, s, in, 0), &Source{Topics: Topics(in), Node: "other"}
	w.Input(other, quiet)
	_, groups, err := w.encode([]store.Change{readTo(in, 1), readTo(other, 2)})
	if check(t, err); len(groups[s.name]) != 1 {
		t.Fatalf("the offsets are %+v, which a broker may answer as one", groups)
	}
}

func TestATaskDoesNotWaitForAnothersBroker(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true, Brokers: 2})
	s, _ := prepared(t, k, 2)
	for partition := range int32(2) {
		check(t, k.Fake.MoveTopicPartition(s.Changelog.Topic, partition, partition))
	}
	k.Fake.ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.KeepControl()
		return nil, errors.New("down"), k.Fake.CurrentNode() == 1
	})
	equal(t, logged(t, s, 0), nil)
}

func TestABrokerThatKnowsTooFewPartitionsIsWaitedFor(t *testing.T) {
	_, err := (&Subset{1, map[string]int{"t": 2}}).narrow([]Topic{{Name: "t", Leaders: make([]Leader, 1)}})
	if !kerr.IsRetriable(err) || stream.IsFatal(err) {
		t.Fatalf("got %v", err)
	}
}

func TestALinkIsNotDryWhileItsRecordsAwaitTheirMarker(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	s, in := prepared(t, k, 1)
	w := fenced(t, s, in, 0)
	rec := stream.Enclose(&record.Carried{Record: record.Record{Payload: []byte("{}")}}, nil)
	w.LinkOutput("link", nil).(stream.Joiner).Join(stream.Resume{},
		[]stream.Outgoing{{Payload: rec.Payload, Meta: rec.Meta}})
	check(t, w.producer.BeginTransaction())
	_, err := w.producer.send(patient(t), nil, w.staged...)
	check(t, err)
	k.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.DropControl()
		// If it fails, nothing is unread.
		k.Fake.SleepControl(func() { _ = w.producer.EndTransaction(t.Context(), kgo.TryCommit) })
		return nil, nil, false
	})
	unread, err := s.Unread(patient(t), "link", 0, nil)
	if check(t, err); !unread {
		t.Fatal("the record would have been left behind")
	}
}
