package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestKeysAndIDs(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	came := record.Meta{
		{Name: metaKey, Value: []byte("came"), Local: true}, {Name: "brume_id", Value: []byte("old")},
		{Name: "h", Value: []byte("v")},
	}
	for _, c := range []struct {
		name, option, idField, key string
		meta                       record.Meta
		want                       string
	}{
		{name: "the record's key", key: "own", meta: came, want: `"own" "{\"m\":7}" h="v" brume_id="S-node-1"`},
		{name: "the key it came with", meta: came, want: `"came" "{\"m\":7}" h="v" brume_id="S-node-1"`},
		{name: "no key", want: `null "{\"m\":7}" brume_id="S-node-1"`},
		{name: "a template", option: `key: "m-{m}"`, key: "own", want: `"m-7" "{\"m\":7}" brume_id="S-node-1"`},
		{name: "a missing field", option: `key: "{absent}"`, want: `null "{\"m\":7}" brume_id="S-node-1"`},
		{name: "id_field", idField: "id", meta: came, want: `"came" "{\"m\":7,\"id\":\"S-node-1\"}" h="v"`},
		{name: "id_header", option: "id_header: false", meta: came, want: `"came" "{\"m\":7}" brume_id="old" h="v"`},
	} {
		topic, store, now := k.Topic(t, 1), newStore(), time.Now()
		env, _ := newEnv()
		env.IDField = c.idField
		out := newTestOutput(t, k, env, topic, c.option)
		_, err := out.Open(patient(t), store)
		must.OK(t, err)
		write(t, out, []stream.Outgoing{
			{Seq: 1, Payload: []byte(`{"m":7}`), Key: []byte(c.key), Meta: c.meta, Time: now.UnixNano()},
		})
		got := strings.ReplaceAll(describeRecords(committed(t, k, topic))[0], store.StoreID, "S")
		if want := fmt.Sprint("0 ", now.UnixMilli(), " ", c.want); got != want {
			t.Errorf("%s: got %s, want %s", c.name, got, want)
		}
	}
}

func TestRewrittenPayloadsDoNotOverwriteEachOther(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic := k.Topic(t, 1)
	env, _ := newEnv()
	env.Fields = []string{"n"}
	out := newTestOutput(t, k, env, topic, `key: "{n}"`)
	_, err := out.Open(patient(t), newStore())
	must.OK(t, err)
	records := outgoing(1, 2000)
	for i := range records {
		records[i].Payload = fmt.Appendf(nil, `{"dropped":0,"n":%d}`, i)
	}
	write(t, out, records[:1000])
	write(t, out, records[1000:])
	var got, want []string
	for _, r := range committed(t, k, topic) {
		got = append(got, string(r.Key)+string(r.Value))
	}
	for i := range records {
		want = append(want, fmt.Sprintf(`%d{"n":%d}`, i, i))
	}
	must.Equal(t, got, want)
}

func TestARefusalIsForExactlyOneRecord(t *testing.T) {
	t.Parallel()
	to := func(topic string) record.Meta { return record.Meta{{Name: "to", Value: []byte(topic), Local: true}} }
	for cause, spoil := range map[string]func(*stream.Outgoing){
		"max_message_bytes":   func(r *stream.Outgoing) { r.Payload = make([]byte, 1<<20) },
		"MESSAGE_TOO_LARGE":   func(r *stream.Outgoing) { r.Payload = make([]byte, 30_000) },
		"cannot name a topic": func(r *stream.Outgoing) { r.Meta = to("a/b") },
		"has no value":        func(r *stream.Outgoing) { r.Meta = nil },
		"before 1970":         func(r *stream.Outgoing) { r.Time = -1 },
	} {
		for _, transactions := range []string{"transactions: true", "transactions: false"} {
			t.Run(cause+" "+transactions, func(t *testing.T) {
				t.Parallel()
				k := rig.StartKafka(t, rig.KafkaOptions{})
				topic := k.Topic(t, 1, "max.message.bytes=20000")
				out, _ := openOutput(t, k, newStore(), "{@to}", "compression: none", transactions)
				records := outgoing(1, 20)
				for i := range records {
					records[i].Meta = to(topic)
				}
				spoil(&records[12])
				progress, err := out.Write(patient(t), records)
				if refusal, ok := errors.AsType[*stream.Refusal](err); !ok || refusal.Seq != 13 ||
					progress.Through != 12 {
					t.Fatalf("got %+v and %#v, want a refusal of 13", progress, err)
				}
				must.Fail(t, err, cause)
				must.Equal(t, values(committed(t, k, topic)), numbers(1, 12))
				write(t, out, records[13:])
				must.Equal(t, values(committed(t, k, topic)), append(numbers(1, 12), numbers(14, 20)...))
			})
		}
	}
}

func TestARefusalInOnePartitionRepeatsNothingInAnother(t *testing.T) {
	t.Parallel()
	for _, transactions := range []bool{true, false} {
		k := rig.StartKafka(t, rig.KafkaOptions{})
		topic := k.Topic(t, 3, "max.message.bytes=20000")
		out, _ := openOutput(t, k, newStore(), topic, "compression: none", fmt.Sprint("transactions: ", transactions))
		records := outgoing(10, 49)
		for i := range records {
			records[i].Key = records[i].Payload
		}
		records[20].Payload = make([]byte, 30_000)
		_, err := out.Write(patient(t), records)
		if refusal, ok := errors.AsType[*stream.Refusal](err); !ok || refusal.Seq != 30 {
			t.Fatalf("got %v, want a refusal of 30", err)
		}
		sorted := func() []string { return slices.Sorted(slices.Values(values(committed(t, k, topic)))) }
		if transactions {
			must.Equal(t, sorted(), numbers(10, 29))
		}
		write(t, out, records[21:])
		must.Equal(t, sorted(), append(numbers(10, 29), numbers(31, 49)...))
	}
}

func TestOnlyATimestampThatIsAheadIsReplaced(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	topic := k.Topic(t, 1)
	// kfake takes any timestamp; Kafka 4 none that is over an hour ahead.
	k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidTimestamp,
		Count: -1, When: func(req kmsg.Request) bool {
			var b kmsg.RecordBatch
			return b.ReadFrom(req.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records) == nil &&
				b.MaxTimestamp > time.Now().Add(time.Hour).UnixMilli()
		}})
	out, _ := openOutput(t, k, newStore(), topic)
	records := outgoing(1, 5)
	records[0].Time += int64(48 * time.Hour)
	records[1].Time -= int64(48 * time.Hour)
	write(t, out, records)
	got := committed(t, k, topic)
	must.Equal(t, values(got), numbers(1, 5))
	kept := got[0].Headers[len(got[0].Headers)-1]
	must.Equal(t, []string{kept.Key, string(kept.Value)},
		[]string{timeHeader, time.UnixMilli(records[0].Time / 1e6).UTC().Format(time.RFC3339Nano)})
	for i := 1; i < len(got); i++ {
		must.Equal(t, []int64{got[i].Timestamp.UnixMilli(), int64(len(got[i].Headers))},
			[]int64{records[i].Time / 1e6, 1})
	}
}

func TestBatchesShrinkToWhatTheTopicTakes(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic := k.Topic(t, 1, "max.message.bytes=5000")
	out, _ := openOutput(t, k, newStore(), topic, "compression: none")
	write(t, out, outgoing(1, 1000))
	write(t, out, outgoing(1001, 2000))
	must.Equal(t, values(committed(t, k, topic)), numbers(1, 2000))
}

func TestWhatAnAdminCanMendIsNotRefused(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	topic, store := rig.UniqueName("later"), newStore()
	out, _ := openOutput(t, k, store, "{@to}", `partition: "{@partition}"`)
	records := outgoing(1, 3)
	for i := range records {
		records[i].Meta = record.Meta{{Name: "to", Value: []byte(topic)}, {Name: "partition", Value: []byte("1")}}
	}
	fails := func(words ...string) {
		t.Helper()
		progress, err := out.Write(patient(t), records)
		if must.Fail(t, err, words...); stream.IsFatal(err) || errors.As(err, new(*stream.Refusal)) ||
			progress.Through != 0 {
			t.Fatalf("got %+v and %#v, want an error that is tried again", progress, err)
		}
		_, err = out.Open(patient(t), store)
		must.OK(t, err)
	}
	fails(topic, "create the topic")
	must.OK(t, k.CreateTopic(topic, 1))
	fails("has only 1")
	must.OK(t, k.Fake.DeleteTopic(topic))
	must.OK(t, k.CreateTopic(topic, 2))
	denial := k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	fails("TOPIC_AUTHORIZATION_FAILED", "ACLs")
	denial.Remove()
	write(t, out, records)
	must.Equal(t, values(committed(t, k, topic)), numbers(1, 3))
}

func TestTopicsAreCreatedWhereTheClusterAllows(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{
		Fake: []kfake.Opt{kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1)},
	})
	env, _ := newEnv()
	_, err := newTestOutput(t, k, env, "t", "allow_auto_topic_creation: false").Open(patient(t), newStore())
	must.Fail(t, err, "create the topic")

	store := newStore()
	out, _ := openOutput(t, k, store, "t-{key}")
	records := outgoing(1, 6)
	for i := range records {
		records[i].Key = []byte{"ab"[i%2]}
	}
	write(t, out, records[:3])
	write(t, out, records[3:])
	must.Equal(t, values(committed(t, k, "t-b")), []string{"2", "4", "6"})
	if _, through := openOutput(t, k, store, "t-{key}"); through != 6 {
		t.Fatalf("of the marks on two topics, Open found %d", through)
	}
}
