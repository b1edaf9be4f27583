package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/rig"
)

// kafka starts a cluster with one topic. Pipelines find them as ${KAFKA} and ${TOPIC}.
func (s *site) kafka(options rig.KafkaOptions, partitions int, configs ...string) (*rig.Kafka, string) {
	s.t.Helper()
	k := rig.StartKafka(s.t, options)
	topic := k.Topic(s.t, partitions, configs...)
	s.setenv("KAFKA", k.Seeds())
	s.setenv("TOPIC", topic)
	return k, topic
}

func (s *site) kafkaClient(k *rig.Kafka, options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	client, err := k.Client(options...)
	s.must(err)
	s.t.Cleanup(client.Close)
	return client
}

func debsReading(ms, sensor, valve int) string {
	return fmt.Sprintf(`{"ts":%d,"bm05":%d,"bm06":0,"bm07":0,"bm08":%d,"bm09":0,"bm10":0}`,
		1700000000000+ms, sensor, valve)
}

func TestReadingsGoFromMQTTThroughBothModulesToKafka(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	k, topic := s.kafka(rig.KafkaOptions{}, 1, "retention.ms=-1") // or the old readings would get the present time
	s.shipped("debs-mqtt-kafka.toml", "detect", "correlate")
	p := m.start("plant/+/sensors", "run", "debs-mqtt-kafka.toml")
	m.pub("plant/a/sensors", []string{debsReading(0, 0, 0), debsReading(1000, 1, 0), debsReading(1250, 1, 1)})
	m.pub("plant/b/sensors", []string{debsReading(0, 1, 1), debsReading(2000, 0, 1)})
	p.stop()
	// The valve of b follows its sensor after the restart, so both actors' state must have been kept.
	m.pub("plant/b/sensors", []string{debsReading(2040, 0, 0)})
	p = s.start("run", "debs-mqtt-kafka.toml")
	want := []string{
		`a 1700000001250 {"key":"a","time":"2023-11-14T22:13:21.25Z","since":"2023-11-14T22:13:21Z","x":"bm08",` +
			`"y":"bm05","value":1,"dt_ms":250}`,
		`b 1700000002040 {"key":"b","time":"2023-11-14T22:13:22.04Z","since":"2023-11-14T22:13:22Z","x":"bm08",` +
			`"y":"bm05","value":0,"dt_ms":40}`,
	}
	_, err := k.Await(topic, len(want))
	s.must(err)
	p.stop().neverSaid("WARN")
	sameLines(t, s.kcat(k, "", "-C", "-e", "-t", topic, "-f", "%k %T %s\n"), want)
}

func TestChangesGoFromKafkaToMQTT(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	s.write("p.toml", fmt.Sprintf(`
[input.readings]
kafka = { seed_brokers = ["${KAFKA}"], topics = ["${TOPIC}"] }
key = "@kafka_key"
time = "ts"

[actor.edges]
from = ["readings"]
wasm = %q
params = { fields = ["door"] }

[output.panel]
from = ["edges"]
mqtt = { urls = ["${MQTT}"], topic = "doors/{key}" }
fields = ["changes"]
id_field = "id"
`, module(t, "plugins/detect")))
	panel := m.sub("doors/#", "-V", "5", "-F", "%t %P %p")
	produce := func(records ...string) {
		s.kcat(k, asLines(records), "-P", "-t", topic, "-K", "|", "-H", "site=north")
	}
	produce(`a|{"ts":1700000000,"door":false}`, `b/1|{"ts":1700000000,"door":true}`, `a|{"ts":1700000001,"door":true}`)
	p := s.start("run", "p.toml")
	panel.printed(1)
	p.stop()
	produce(`a|{"ts":1700000002,"door":true}`, `b/1|{"ts":1700000003,"door":false}`)
	p = s.start("run", "p.toml")
	var got []string
	for _, line := range panel.printed(2) {
		line, _, _ = strings.Cut(line, `,"id":"`)
		got = append(got, line)
	}
	sameLines(t, got, []string{
		`doors/a site:north {"changes":{"door":true}`, `doors/b%2F1 site:north {"changes":{"door":false}`,
	})
	p.stop().says("2 records in, 1 out")
}

// spelledOut gives all that a copy must keep of some records, each partition's in order.
func spelledOut(records []*kgo.Record) (all []string) {
	show := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return fmt.Sprintf("%q", b)
	}
	partitions := map[int32][]string{}
	for _, r := range records {
		line := fmt.Sprint(r.Partition, " ", r.Timestamp.UnixMilli(), " ", show(r.Key), " ", show(r.Value))
		for _, h := range r.Headers {
			line += " " + h.Key + "=" + show(h.Value)
		}
		partitions[r.Partition] = append(partitions[r.Partition], line)
	}
	for _, partition := range slices.Sorted(maps.Keys(partitions)) {
		all = append(all, partitions[partition]...)
	}
	return all
}

func TestReplicate(t *testing.T) {
	s := newSite(t)
	source, topic := s.kafka(rig.KafkaOptions{}, 3)
	target := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	s.must(target.CreateTopic(topic, 3))
	for name, value := range map[string]string{
		"SOURCE": source.Seeds(), "TARGET": target.Seeds(), "TOPICS": topic, "GROUP": rig.UniqueName("g"),
		"TAP_KEY": "", "FIELD": "",
	} {
		s.setenv(name, value)
	}
	s.shipped("replicate.toml")

	var want []*kgo.Record
	start := time.Now().Truncate(time.Second)
	record := func(partition int, key, value []byte, headers ...kgo.RecordHeader) *kgo.Record {
		at := start.Add(time.Duration(len(want)%7) * time.Millisecond) // Times go back as well.
		return &kgo.Record{
			Topic: topic, Partition: int32(partition), Key: key, Value: value, Headers: headers, Timestamp: at,
		}
	}
	produce := func(client *kgo.Client, records ...*kgo.Record) {
		s.must(client.ProduceSync(t.Context(), records...).FirstErr())
	}
	manual := kgo.RecordPartitioner(kgo.ManualPartitioner())
	for _, codec := range []kgo.CompressionCodec{
		kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		first := len(want)
		for i := range 90 {
			want = append(want,
				record(i%3, fmt.Append(nil, "press-", i%3), fmt.Appendf(nil, `{"state":"running","n":%d}`, len(want))))
		}
		produce(s.kafkaClient(source, manual, kgo.ProducerBatchCompression(codec),
			kgo.ProducerLinger(10*time.Millisecond)), want[first:]...)
	}
	p := s.start("run", "replicate.toml")
	_, err := target.Await(topic, len(want))
	s.must(err)
	p.Kill()

	odd := []*kgo.Record{
		record(1, []byte("gone"), nil), record(1, []byte{}, []byte{}), record(2, nil, []byte("\xff\x00not JSON")),
		record(1, []byte("h"), []byte("{}"), kgo.RecordHeader{Key: "a", Value: []byte("1")}, kgo.RecordHeader{Key: "b"},
			kgo.RecordHeader{Key: "a", Value: []byte{}}),
	}
	s.must(source.Produce(odd...))
	want = append(want, odd...)
	upstream := s.kafkaClient(source, manual, kgo.TransactionalID(rig.UniqueName("upstream")))
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		r := record(0, []byte("press-0"), fmt.Appendf(nil, `{"state":"committed: %t"}`, end))
		s.must(upstream.BeginTransaction())
		produce(upstream, r)
		s.must(upstream.EndTransaction(t.Context(), end))
		if end == kgo.TryCommit {
			want = append(want, r)
		}
	}

	p = s.start("run", "replicate.toml")
	_, err = target.Await(topic, len(want))
	s.must(err)
	p.printed(1)
	p.stop().prints(fmt.Sprintf(`{"key":"press-0","time":%q,"changes":{"state":"committed: true"}}`,
		want[len(want)-1].Timestamp.UTC().Format(time.RFC3339Nano)))
	got, err := target.Committed(topic)
	s.must(err)
	sameLines(t, spelledOut(got), spelledOut(want))
}

func TestAGapStopsThePipeline(t *testing.T) {
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	const pipeline = `
[input.readings]
kafka = { seed_brokers = ["${KAFKA}"], topics = ["${TOPIC}"], accept_gaps = %t }

[output.print]
from = ["readings"]
stdout = {}
`
	s.write("p.toml", fmt.Sprintf(pipeline, false))
	s.kcat(k, asLines(numbers(0, 2)), "-P", "-t", topic)
	s.start("run", "p.toml").streams(numbers(0, 2)...).stop()

	s.kcat(k, asLines(numbers(3, 9)), "-P", "-t", topic)
	var upTo kadm.Offsets
	upTo.AddOffset(topic, 0, 8, -1)
	_, err := kadm.NewClient(s.kafkaClient(k)).DeleteRecords(t.Context(), upTo)
	s.must(err)
	s.run(1, "run", "p.toml").prints().says("input.readings", topic, "accept_gaps")

	s.write("p.toml", fmt.Sprintf(pipeline, true))
	s.start("run", "p.toml").streams(numbers(8, 9)...).says("WARN", topic).stop()
}

func TestARecordThatIsTooLargeBecomesADeadLetter(t *testing.T) {
	s := newSite(t)
	k, _ := s.kafka(rig.KafkaOptions{}, 1)
	topic := k.Topic(t, 1, "max.message.bytes=2000")
	s.write("p.toml", fmt.Sprintf(`
[input.readings]
file = { paths = ["r.jsonl"] }

[output.cloud]
from = ["readings"]
kafka = { seed_brokers = ["${KAFKA}"], topic = %q, compression = "none" }
`, topic))
	// The broker refuses the first, and the client the second.
	large := func(size int) string { return `{"blob":"` + strings.Repeat("x", size) + `"}` }
	s.write("r.jsonl", asLines(slices.Concat(numbers(1, 3), []string{large(5000)},
		numbers(4, 6), []string{large(2 << 20)}, numbers(7, 9))))
	s.run(3, "run", "--state", "state", "p.toml").says("dead letter", "cloud", "large",
		"11 records in, 9 out, 2 set aside")
	s.run(0, "run", "--state", "state", "p.toml").says("0 records in, 0 out, 0 set aside")
	sameLines(t, s.kcat(k, "", "-C", "-e", "-t", topic), numbers(1, 9))
}

func TestAnOutputChangesItsComponent(t *testing.T) {
	s := keptSite{newSite(t)}
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	const file, kafka = `file = { path = "out.jsonl" }`, `kafka = { seed_brokers = ["${KAFKA}"], topic = "${TOPIC}" }`
	for i, component := range []string{file, kafka, file} {
		s.write("p.toml", "[input.in]\nfile = { paths = [\"*.json\"] }\n[output.out]\nfrom = [\"in\"]\n"+component)
		s.write(fmt.Sprint(i, ".json"), fmt.Sprintf("{\"n\":%d}\n", i))
		s.resume(0).neverSaid("WARN")
	}
	sameLines(t, lines(s.read("out.jsonl")), []string{`{"n":0}`, `{"n":2}`})
	records, err := k.Committed(topic)
	if s.must(err); len(records) != 1 || string(records[0].Value) != `{"n":1}` {
		t.Errorf("Kafka has %v", records)
	}
}
