package changelog

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestAnOldOwnerCommitsNothingOnceItIsFenced(t *testing.T) {
	rig.EachKindOfTransaction(t, func(t *testing.T, k *rig.Kafka) {
		s, in := prepared(t, k, 1)
		results := k.Topic(t, 1)
		send := func(w *Writer, n int) error {
			out := w.Output(newOutput(t, k, results), newOutput(t, k, results))
			one := []stream.Outgoing{{Seq: uint64(n), Payload: fmt.Append(nil, n), Time: time.Now().UnixNano()}}
			if !out.(stream.Joiner).Join(stream.Resume{StoreID: "store"}, one) {
				t.Fatal("the output did not join")
			}
			_, err := w.Commit(set("s", fmt.Sprint(n)))
			return err
		}
		old := fenced(t, s, in, 0)
		must.OK(t, send(old, 1))

		// It freezes with a transaction open.
		half, _, _ := old.encode(set("s", "half"))
		leaveOpen(t, old, half)
		next := fenced(t, s, in, 0)
		must.Equal(t, logged(t, s, 0), []string{`s="1"`})
		if old.producer.EndTransaction(patient(t), kgo.TryCommit) == nil {
			t.Fatal("it ended its transaction")
		}

		// Its successor is replaced in turn, between two transactions.
		must.OK(t, send(next, 2))
		last := fenced(t, s, in, 0)
		if err := send(next, 99); !errors.As(err, new(Interruption)) {
			t.Fatalf("a commit after the fence gave %v", err)
		}
		must.OK(t, send(last, 3))
		var got []string
		must.OK(t, k.EachCommitted(results, func(r *kgo.Record) { got = append(got, string(r.Value)) }))
		must.Equal(t, got, []string{"1", "2", "3"})
		must.Equal(t, logged(t, s, 0), []string{`s="1"`, `s="2"`, `s="3"`})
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

func repartition(t *testing.T, w *Writer, carried ...record.Carried) {
	var records []stream.Outgoing
	for _, c := range carried {
		rec := stream.Enclose(&c, nil)
		records = append(records, stream.Outgoing{Payload: rec.Payload, Key: rec.Key, Meta: rec.Meta, Time: rec.Time})
	}
	w.LinkOutput("link", []string{"line"}).(stream.Joiner).Join(stream.Resume{}, records)
	_, err := w.Commit(set("r", "cursor"))
	must.OK(t, err)
}

func TestALinkFollowsItsSlowestSenderThatIsNotIdle(t *testing.T) {
	k := rig.StartKafka(t, rig.KafkaOptions{})
	s, in := prepared(t, k, 2)
	writers := []*Writer{fenced(t, s, in, 0), fenced(t, s, in, 1)}
	task := kafka.Murmur2.Partition([]byte("l1"), 2)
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
		repartition(t, writers[step.sender], record.Carried{
			Kind: step.kind, Record: record.Record{Payload: []byte(`{"line":"l1"}`), Watermark: step.watermark},
		})
		unread, err := s.Unread(patient(t), "link", task, position)
		if must.OK(t, err); unread != (step.kind == record.CarriedRecord) {
			t.Fatalf("after %+v, unread is %v", step, unread)
		}
		// Each step is read by a new run, which knows only the position.
		g := writers[task].LinkInput("link", quiet)
		must.OK(t, g.Start(stream.Resume{Position: position}))
		var d stream.Delivery
		for len(d.Carried) == 0 {
			d, err = g.Read(patient(t))
			must.OK(t, err)
		}
		if position = d.Position; len(d.Carried) != 1 || d.Carried[0].Watermark != step.want {
			t.Fatalf("after %+v it gave %+v", step, d.Carried)
		}
		d.Ack()
		g.(*linkInput).purgedAt = time.Time{}
		g.(*linkInput).purge(patient(t))
		must.OK(t, g.Close(patient(t)))
	}
	starts, err := kadm.NewClient(s.admin).ListStartOffsets(patient(t), s.Repartition("link"))
	must.OK(t, err)
	if start, _ := starts.Lookup(s.Repartition("link"), int32(task)); start.Offset < 9 {
		t.Fatalf("the topic starts at %d, so used records were kept", start.Offset)
	}
}

func labelled(label []byte) *record.Message {
	return &record.Message{Payload: []byte("{}"), Meta: record.Meta{{Name: repartitionHeader, Value: label}}}
}

func TestVersion1OfTheTopicsOpens(t *testing.T) {
	c, sender, err := (&unpacker{tasks: 4}).unpack(labelled(must.Read(t, "testdata/repartition-v1")))
	must.OK(t, err)
	must.Equal(t, []string{fmt.Sprint(sender, c.Time, c.Watermark), c.Port, string(c.Key), c.Meta[0].Name},
		[]string{"3 100 90", "late", "m1", "unit"})

	k := rig.StartKafka(t, rig.KafkaOptions{})
	s, in := prepared(t, k, 2)
	must.OK(t, k.Produce(&kgo.Record{Topic: s.Changelog.Topic, Key: must.Read(t, "testdata/changelog-key-v1")}))
	must.Equal(t, logged(t, s, 0), []string{"pin\x00=null"})

	g := fenced(t, s, in, 0).LinkInput("link", quiet).(*linkInput)
	must.OK(t, g.Start(stream.Resume{Position: must.Read(t, "testdata/link-position-v1")}))
	must.Equal(t, []int64{g.Next(), g.watermark}, []int64{42, 70})
}

func FuzzRepartitioned(f *testing.F) {
	f.Add(must.Read(f, "testdata/repartition-v1"))
	f.Fuzz(func(t *testing.T, label []byte) {
		if c, sender, err := (&unpacker{tasks: 4}).unpack(labelled(label)); err == nil &&
			(sender < 0 || sender >= 4 || c.Kind > record.CarriedIdle) {
			t.Fatalf("sender %d, kind %d", sender, c.Kind)
		}
	})
}
