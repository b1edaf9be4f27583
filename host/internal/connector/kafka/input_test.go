package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestOnlyCommittedRecordsCount(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, ctx := k.Topic(t, 1), patient(t)
	a := client(t, k, kgo.TransactionalID(rig.UniqueName("a")), kgo.DefaultProduceTopic(topic))
	b := client(t, k, kgo.TransactionalID(rig.UniqueName("b")), kgo.DefaultProduceTopic(topic))
	begin := func(c *kgo.Client, value string) {
		must.OK(t, c.BeginTransaction())
		must.OK(t, c.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
	}
	begin(a, "aborted")
	begin(b, "1")
	must.OK(t, a.EndTransaction(ctx, kgo.TryAbort))
	begin(a, "2")
	must.OK(t, a.EndTransaction(ctx, kgo.TryCommit))
	begin(a, "aborted again")
	must.OK(t, b.EndTransaction(ctx, kgo.TryCommit))
	produce(t, k, topic, 0, "3")

	in := startInput(t, k, newStore(), topic)
	must.Equal(t, payloads(in.take(2)), numbers(1, 2)) // 3 is behind an open transaction
	in.kill()
	must.OK(t, a.EndTransaction(ctx, kgo.TryAbort))
	in = startInput(t, k, in.store, topic)
	must.Equal(t, payloads(in.take(1)), []string{"3"})

	// The position passes the last marker too, so the input is not behind for ever.
	for {
		at, err := DecodePosition(in.store.Position)
		must.OK(t, err)
		if at[0].Cursors[0].Offset == 9 {
			break
		}
		more, err := in.step(ctx)
		must.OK(t, err)
		must.Equal(t, payloads(more), nil)
	}
	must.Equal(t, in.Status().Behind, nil)
}

func TestResumesInsideABatch(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic := k.Topic(t, 1)
	out, _ := openOutput(t, k, newStore(), topic)
	write(t, out, outgoing(1, 5000))
	var got []string
	for store := newStore(); len(got) < 5000; {
		in := startInput(t, k, store, topic)
		messages := in.take(1)
		if len(messages) > stream.MaxMessages {
			t.Fatalf("one delivery has %d messages", len(messages))
		}
		got, store = append(got, payloads(messages)...), in.store
		in.kill()
	}
	must.Equal(t, got, numbers(1, 5000))
}

func TestLatestIsPinnedBeforeAnyRecord(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic := k.Topic(t, 1)
	produce(t, k, topic, 0, "old")
	in := startInput(t, k, newStore(), topic, "start_offset: latest")
	in.connect()
	in.kill()
	produce(t, k, topic, 0, "while down")
	must.Equal(t, payloads(startInput(t, k, in.store, topic, "start_offset: latest").take(1)), []string{"while down"})
}

func TestStartsAtATime(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, at := k.Topic(t, 2), time.Now().Add(-time.Hour).Truncate(time.Second)
	must.OK(t, k.Produce(
		&kgo.Record{Topic: topic, Timestamp: at.Add(-time.Second), Value: []byte("before")},
		&kgo.Record{Topic: topic, Timestamp: at, Value: []byte("at")},
		&kgo.Record{Topic: topic, Partition: 1, Timestamp: at.Add(-time.Second), Value: []byte("before")},
	))
	in := startInput(t, k, newStore(), topic, "start_offset: "+strconv.Quote(at.Format(time.RFC3339)))
	must.Equal(t, payloads(in.take(1)), []string{"at"})
	produce(t, k, topic, 1, "after")
	must.Equal(t, payloads(in.take(1)), []string{"after"})
}

func TestNewPartitionsAreReadFromTheirStart(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic := k.Topic(t, 1)
	in := startInput(t, k, newStore(), topic, "start_offset: latest", "metadata_max_age: 100ms")
	in.connect()
	added, err := kadm.NewClient(client(t, k)).UpdatePartitions(patient(t), 2, topic)
	must.OK(t, errors.Join(err, added.Error()))
	eventually(t, "the partition takes records", func() bool {
		return k.Produce(&kgo.Record{Topic: topic, Partition: 1, Value: []byte("new")}) == nil
	})
	must.Equal(t, payloads(in.take(1)), []string{"new"})
	must.Equal(t, in.partitions, []string{topic + "/0", topic + "/1"})
}

func TestStatus(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	topic := k.Topic(t, 2)
	produce(t, k, topic, 1, "a")
	in := startInput(t, k, newStore(), topic)
	status := func() string { return fmt.Sprint(in.Status().Connected, in.Status().Behind) }
	got := []string{status()}
	in.connect()
	got = append(got, status())
	in.take(1)
	must.Equal(t, append(got, status()), []string{"false []", "true [" + topic + "/1]", "true []"})

	// These show although nobody is reading.
	produce(t, k, topic, 0, "b")
	eventually(t, "partition 0 is behind", func() bool {
		return slices.Equal(in.Status().Behind, []string{topic + "/0"})
	})
	k.Stop()
	eventually(t, "it is not connected", func() bool { return !in.Status().Connected })
}

// backlog fills a topic with records a millisecond apart in each partition.
func backlog(
	t testing.TB, k *rig.Kafka, topic string, partitions, each int, size func(partition int) int, options ...kgo.Opt,
) {
	c := client(t, k, append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(each))...)
	start := time.Now().Add(-time.Hour)
	for p := range partitions {
		value := []byte(strings.Repeat("x", size(p)))
		sent := kgo.AbortingFirstErrPromise(c)
		for i := range each {
			c.Produce(t.Context(), &kgo.Record{
				Topic: topic, Partition: int32(p), Value: value,
				Timestamp: start.Add(time.Duration(i) * time.Millisecond),
			}, sent.Promise())
		}
		must.OK(t, errors.Join(c.Flush(patient(t)), sent.Err()))
	}
}

func TestABacklogIsMergedByTime(t *testing.T) {
	k := rig.StartKafka(t, rig.KafkaOptions{Brokers: 2})
	topic := k.Topic(t, 4)
	// A fetch holds far more time of one partition than of another, and the last is empty.
	sizeIn := func(p int) int { return 10 + 500*p }
	backlog(t, k, topic, 3, 5000, sizeIn, kgo.ProducerBatchCompression(kgo.NoCompression()))
	messages := startInput(t, k, newStore(), topic).take(15000)
	for i := 1; i < len(messages); i++ {
		if behind := messages[i-1].Time - messages[i].Time; behind > 0 {
			t.Fatalf("message %d, %v, is %v older than the one before", i, messages[i].Origin, time.Duration(behind))
		}
	}
}

func TestABacklogIsReadInBoundedMemory(t *testing.T) {
	for _, codec := range []string{"none", "zstd"} {
		k := rig.StartKafka(t, rig.KafkaOptions{})
		const partitions, each, size = 40, 200, 8000 // 64 MB
		topic := k.Topic(t, partitions)
		sizeIn := func(int) int { return size }
		backlog(t, k, topic, partitions, each, sizeIn, kgo.ProducerBatchCompression(codecs[codec]))
		in := startInput(t, k, newStore(), topic)
		next := map[string]int64{}
		for read := 0; read < partitions*each; {
			for _, m := range in.take(1) {
				if m.Origin.At != next[m.Origin.Source.Name] {
					t.Fatalf("%s: got %v, want offset %d", codec, m.Origin, next[m.Origin.Source.Name])
				}
				next[m.Origin.Source.Name]++
				read++
			}
			r := in.Input.(*Source).reader.Load()
			r.mu.Lock()
			fetched := r.fetched
			r.mu.Unlock()
			if fetched > maxFetched+len(r.fetchers)*maxFetchBytes || r.unpacked > maxUnpacked+2<<20 {
				t.Fatalf("%s: holds %d bytes fetched and %d unpacked", codec, fetched, r.unpacked)
			}
		}
		in.kill()
		k.Stop()
	}
}

func TestABatchThatUnpacksTooLargeIsNotSkipped(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic := k.Topic(t, 1)
	sizeIn := func(int) int { return 2 << 20 }
	backlog(t, k, topic, 1, 1, sizeIn, kgo.ProducerBatchMaxBytes(4<<20),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	in := startInput(t, k, newStore(), topic, "max_batch_bytes: 1MiB")
	must.Fail(t, in.failure(), "partition 0 offset 0", "max_batch_bytes")
	if got := len(startInput(t, k, in.store, topic).take(1)[0].Payload); got != 2<<20 {
		t.Fatalf("read %d bytes", got)
	}
}

func TestFetchesFitTheLink(t *testing.T) {
	const bytesPerSecond, timeout = 32 << 10, 10 * time.Second
	f := fetcher{reader: &reader{timeout: timeout}, size: minFetchBytes}
	for range 20 {
		took := time.Duration(f.size) * time.Second / bytesPerSecond
		if took >= timeout {
			t.Fatalf("a fetch of %d bytes would time out", f.size)
		}
		f.resize(f.size, took)
	}
	for range 20 {
		f.resize(f.size, time.Millisecond)
	}
	if f.size != maxFetchBytes {
		t.Fatalf("on a fast link the size is %d", f.size)
	}
}

func TestABrokerThatKnowsTooFewPartitionsIsWaitedFor(t *testing.T) {
	_, err := (&Subset{1, map[string]int{"t": 2}, ""}).Narrow([]Topic{{Name: "t", Leaders: make([]Leader, 1)}})
	if !kerr.IsRetriable(err) || stream.IsFatal(err) {
		t.Fatalf("got %v", err)
	}
}
