package kafka

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

var quiet = slog.New(slog.DiscardHandler)

// prepared returns the Kafka of a pipeline with so many tasks and one link, and its input.
func prepared(t *testing.T, k *rig.Kafka, tasks int) (*Client, stream.Input) {
	topic := k.Topic(t, tasks)
	in := startInput(t, k, newStore(), topic).Input
	s, err := NewShared(in, rig.UniqueName("test"), quiet)
	check(t, err)
	t.Cleanup(s.Close)
	check(t, s.Inspect(patient(t), []string{topic}))
	check(t, s.Prepare(patient(t), []string{"link"}))
	return s, in
}

func fenced(t *testing.T, s *Client, in stream.Input, task int) *Writer {
	w := s.NewWriter(t.Context(), task)
	t.Cleanup(w.Close)
	w.Input(in, quiet)
	check(t, w.Fence(patient(t)))
	return w
}

func logged(t *testing.T, s *Client, task int) (all []string) {
	check(t, s.Follow(patient(t), task, Start, func(changes []store.Change, at Progress) (bool, error) {
		for _, c := range changes {
			all = append(all, string(c.Key)+"="+show(c.Value))
		}
		return at.Next < at.End, nil
	}))
	return all
}

func set(key, value string) []store.Change {
	return []store.Change{{Key: []byte(key), Value: []byte(value)}}
}

func TestAnOldOwnerCommitsNothingOnceItIsFenced(t *testing.T) {
	eachKindOfTransaction(t, func(t *testing.T, k *rig.Kafka) {
		s, in := prepared(t, k, 1)
		results := k.Topic(t, 1)
		env, _ := newEnv()
		send := func(w *Writer, n int) error {
			out := w.Output(newTestOutput(t, k, env, results), newTestOutput(t, k, env, results))
			if !out.(stream.Joiner).Join(newStore(), outgoing(n, n)) {
				t.Fatal("the output did not join")
			}
			_, err := w.Commit(set("s", fmt.Sprint(n)))
			return err
		}
		old := fenced(t, s, in, 0)
		check(t, send(old, 1))

		// It freezes with a transaction open.
		check(t, old.producer.BeginTransaction())
		half, _, _ := old.encode(set("s", "half"))
		_, err := old.producer.send(patient(t), nil, half)
		check(t, err)
		next := fenced(t, s, in, 0)
		equal(t, logged(t, s, 0), []string{"s=" + show([]byte("1"))})
		if old.producer.EndTransaction(patient(t), kgo.TryCommit) == nil {
			t.Fatal("it ended its transaction")
		}

		// Its successor is replaced in turn, between two transactions.
		check(t, send(next, 2))
		last := fenced(t, s, in, 0)
		if err := send(next, 99); !errors.As(err, new(Interruption)) {
			t.Fatalf("a commit after the fence gave %v", err)
		}
		check(t, send(last, 3))
		equal(t, values(committed(t, k, results)), numbers(1, 3))
		equal(t, logged(t, s, 0), []string{
			"s=" + show([]byte("1")), "s=" + show([]byte("2")), "s=" + show([]byte("3")),
		})
	})
}

func TestStateThatTheChangelogCannotTakeIsAnErrorWithARemedy(t *testing.T) {
	s, in := prepared(t, rig.StartKafka(t, rig.KafkaOptions{}), 1)
	s.limits[s.Changelog.Topic] = 2000
	_, err := fenced(t, s, in, 0).Commit([]store.Change{{Key: []byte("s"), Value: make([]byte, 2000)}})
	if must.Fail(t, err, "max.message.bytes"); errors.As(err, new(Interruption)) {
		t.Fatal("it would be tried for ever")
	}
}

func scattered(t *testing.T, w *Writer, carried ...record.Carried) {
	var records []stream.Outgoing
	for _, c := range carried {
		rec := stream.Enclose(&c, nil)
		records = append(records, stream.Outgoing{Payload: rec.Payload, Key: rec.Key, Meta: rec.Meta, Time: rec.Time})
	}
	w.LinkOutput("link", []string{"line"}).(stream.Joiner).Join(stream.Resume{}, records)
	_, err := w.Commit(set("r", "cursor"))
	check(t, err)
}

func TestALinkFollowsItsSlowestSenderThatIsNotIdle(t *testing.T) {
	k := rig.StartKafka(t, rig.KafkaOptions{})
	s, in := prepared(t, k, 2)
	writers := []*Writer{fenced(t, s, in, 0), fenced(t, s, in, 1)}
	task := Murmur2.Partition([]byte("l1"), 2)
	var position []byte
	for _, step := range []struct {
		sender    int
		kind      record.CarriedKind
		watermark int64
		want      int64
	}{
		{0, record.CarriedRecord, 10, record.NoTime},
		{1, record.CarriedWatermark, 5, 5},
		{1, record.CarriedIdle, 6, 10},
		{0, record.CarriedIdle, 20, 20},
		{1, record.CarriedRecord, 7, 20},
		{1, record.CarriedWatermark, 30, 30},
		{0, record.CarriedRecord, 25, 30},
		{1, record.CarriedRecord, 50, 30},
		{0, record.CarriedEnd, 25, 50},
	} {
		scattered(t, writers[step.sender], record.Carried{
			Kind: step.kind, Record: record.Record{Payload: []byte(`{"line":"l1"}`), Watermark: step.watermark},
		})
		unread, err := s.Unread(patient(t), "link", task, position)
		if check(t, err); unread != (step.kind == record.CarriedRecord) {
			t.Fatalf("after %+v, unread is %v", step, unread)
		}
		// Each step is read by a new run, which knows only the position.
		g := writers[task].LinkInput("link", quiet)
		check(t, g.Start(stream.Resume{Position: position}))
		var d stream.Delivery
		for len(d.Carried) == 0 {
			d, err = g.Read(patient(t))
			check(t, err)
		}
		if position = d.Position; len(d.Carried) != 1 || d.Carried[0].Watermark != step.want {
			t.Fatalf("after %+v it gave %+v", step, d.Carried)
		}
		d.Ack()
		g.(*linkInput).purgedAt = time.Time{}
		g.(*linkInput).purge(patient(t))
		check(t, g.Close(patient(t)))
	}
	starts, err := kadm.NewClient(client(t, k)).ListStartOffsets(patient(t), s.Repartition("link"))
	check(t, err)
	if start, _ := starts.Lookup(s.Repartition("link"), int32(task)); start.Offset < 9 {
		t.Fatalf("the topic starts at %d, so used records were kept", start.Offset)
	}
}

func labelled(label []byte) *record.Message {
	return &record.Message{Payload: []byte("{}"), Meta: record.Meta{{Name: repartitionHeader, Value: label}}}
}

func TestVersion1OfSharedStateOpens(t *testing.T) {
	c, sender, err := (&unpacker{tasks: 4}).unpack(labelled(golden(t, "repartition-v1")))
	check(t, err)
	equal(t, []string{fmt.Sprint(sender, c.Time, c.Watermark), c.Port, string(c.Key), c.Meta[0].Name},
		[]string{"3 100 90", "late", "m1", "unit"})

	k := rig.StartKafka(t, rig.KafkaOptions{})
	s, in := prepared(t, k, 2)
	check(t, k.Produce(&kgo.Record{Topic: s.Changelog.Topic, Key: golden(t, "changelog-key-v1")}))
	equal(t, logged(t, s, 0), []string{"pin\x00=" + show(nil)})

	g := fenced(t, s, in, 0).LinkInput("link", quiet).(*linkInput)
	check(t, g.Start(stream.Resume{Position: golden(t, "link-position-v1")}))
	equal(t, []int64{g.position[0].Cursors[0].Offset, g.watermark}, []int64{42, 70})
}

func FuzzRepartitioned(f *testing.F) {
	label, err := os.ReadFile("testdata/repartition-v1")
	check(f, err)
	f.Add(label)
	f.Fuzz(func(t *testing.T, label []byte) {
		if c, sender, err := (&unpacker{tasks: 4}).unpack(labelled(label)); err == nil &&
			(sender < 0 || sender >= 4 || c.Kind > record.CarriedIdle) {
			t.Fatalf("sender %d, kind %d", sender, c.Kind)
		}
	})
}
