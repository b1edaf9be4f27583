package kafka

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func describeRecords(records []*kgo.Record) (texts []string) {
	for _, r := range records {
		text := fmt.Sprint(r.Partition, " ", r.Timestamp.UnixMilli(), " ", show(r.Key), " ", show(r.Value))
		for _, h := range r.Headers {
			text += " " + h.Key + "=" + show(h.Value)
		}
		texts = append(texts, text)
	}
	slices.SortStableFunc(texts, func(a, b string) int { return strings.Compare(a[:1], b[:1]) })
	return texts
}

func TestReplicationKeepsNullsHeadersTimesAndPartitions(t *testing.T) {
	t.Parallel()
	from, to := rig.StartKafka(t, rig.KafkaOptions{}), rig.StartKafka(t, rig.KafkaOptions{Brokers: 2})
	source, copied := from.Topic(t, 3), to.Topic(t, 3)
	records := []*kgo.Record{
		{Partition: 2},
		{Partition: 2, Key: []byte{}, Value: []byte{}},
		{Partition: 2, Key: []byte("k"), Value: []byte("\x00\xff"), Headers: []kgo.RecordHeader{
			{Key: "h", Value: []byte("1")}, {Key: "null"}, {Key: "h", Value: []byte("2")}, {Key: "", Value: []byte{}},
		}},
		{Partition: 0, Key: []byte("k")},
		{Partition: 1, Value: []byte("v"), Headers: []kgo.RecordHeader{
			{Key: "kafka_key", Value: []byte("no")}, {Key: "kafka_partition", Value: []byte("0")},
			{Key: "brume_id", Value: []byte("old")},
		}},
	}
	for i, r := range records {
		r.Topic, r.Timestamp = source, time.Now().Add(-time.Duration(i)*time.Minute)
	}
	must.OK(t, from.Produce(records...))

	var replica []stream.Outgoing
	for i, m := range startInput(t, from, newStore(), source).take(len(records)) {
		replica = append(replica, stream.Outgoing{Seq: uint64(i + 1), Payload: m.Payload, Meta: m.Meta, Time: m.Time})
	}
	out, _ := openOutput(t, to, newStore(), copied, `partition: "{@kafka_partition}"`, "id_header: false")
	write(t, out, replica)
	must.Equal(t, describeRecords(committed(t, to, copied)), describeRecords(records))
}

func TestMessagesSayWhereTheyCameFrom(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic := k.Topic(t, 2)
	produce(t, k, topic, 1, "a", "b")
	in := startInput(t, k, newStore(), topic)
	in.connect()
	must.Equal(t, in.partitions, []string{topic + "/0", topic + "/1"})
	m := in.take(2)[1]
	got := []string{m.Origin.String(), m.Origin.Source.Partition}
	for _, h := range m.Meta {
		got = append(got, fmt.Sprint(h.Name, "=", show(h.Value), " ", h.Local))
	}
	must.Equal(t, got, []string{
		topic + " partition 1 offset 1", topic + "/1",
		"kafka_key=null true", `kafka_topic="` + topic + `" true`, `kafka_partition="1" true`, `kafka_offset="1" true`,
	})
}

func TestEveryCodecGivesTheSameRecords(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	for number, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		topic := k.Topic(t, 1)
		records := outgoing(1, 500)
		for i := range records {
			records[i].Meta = record.Meta{{Name: "padding", Value: []byte(strings.Repeat("x", 50))}}
		}
		out, _ := openOutput(t, k, newStore(), topic, "compression: "+codec)
		write(t, out, records)
		if got := committed(t, k, topic)[0].Attrs.CompressionType(); int(got) != number {
			t.Errorf("%s was written with codec %d", codec, got)
		}
		must.Equal(t, payloads(startInput(t, k, newStore(), topic).take(500)), numbers(1, 500))
	}
}

func kcat(t *testing.T, k *rig.Kafka, stdin string, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(patient(t), rig.Need(t, "kcat"), append([]string{"-q", "-b", k.Seeds()}, args...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kcat: %v: %s", err, &stderr)
	}
	return strings.Fields(string(out))
}

func TestKeysGoWhereKcatsJavaPartitionerPutsThem(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	theirs, ours := k.Topic(t, 7), k.Topic(t, 7)
	var lines strings.Builder
	for n := range 200 {
		fmt.Fprintf(&lines, "%sé%d:%d\n", strings.Repeat("k", n%9), n, n)
	}
	kcat(t, k, lines.String(), "-P", "-t", theirs, "-K:", "-z", "zstd", "-X", "partitioner=murmur2")

	var records []stream.Outgoing
	var want []string
	for i, m := range startInput(t, k, newStore(), theirs).take(200) {
		key, _ := m.Meta.Get(metaKey)
		partition, _ := m.Meta.Get(metaPartition)
		want = append(want, fmt.Sprintf("%s:%s:%s", partition, key, m.Payload))
		records = append(records, stream.Outgoing{Seq: uint64(i + 1), Key: key, Payload: m.Payload, Time: m.Time})
	}
	out, _ := openOutput(t, k, newStore(), ours)
	write(t, out, records)
	got := kcat(t, k, "", "-C", "-t", ours, "-c", "200", "-f", `%p:%k:%s\n`)
	must.Equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func TestMurmur2KnownHashes(t *testing.T) {
	// What the Java client's murmur2 gives.
	hashes := map[string]int32{
		"21": -973932308, "foobar": -790332482, "abc": 479470107, "a-little-bit-long-string": -985981536,
	}
	const partitions = 1_000_003
	for key, hash := range hashes {
		got := partitioners[partitionByKey]().ForTopic("t").Partition(&kgo.Record{Key: []byte(key)}, partitions)
		if want := int(hash&0x7fffffff) % partitions; got != want {
			t.Errorf("%q went to partition %d, want %d", key, got, want)
		}
	}
}
