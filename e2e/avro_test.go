package e2e

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/brume-edge/brume/internal/rig"
)

const (
	readingFields = `{"name":"ts","type":{"type":"long","logicalType":"timestamp-micros"}},
		{"name":"temp","type":["null","int"]},
		{"name":"share","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}}`
	oldReading = `{"type":"record","name":"Reading","fields":[` + readingFields + `]}`
	newReading = `{"type":"record","name":"Reading","fields":[` +
		`{"name":"unit","type":["null","string"],"default":null},` + readingFields + `]}`
)

// avroReading frames a reading by hand: what its schema has in front, a time, the union temp, and 0.33.
func avroReading(schema uint32, front string, micros int64, temp string) []byte {
	b := append(binary.BigEndian.AppendUint32([]byte{0}, schema), front...)
	return append(binary.AppendVarint(b, 1700000000_000000+micros), temp+"\x02\x21"...)
}

func TestAvroThroughKafkaWithAnUnreliableRegistry(t *testing.T) {
	s := newSite(t)
	k, in := s.kafka(rig.KafkaOptions{}, 1)
	out := k.Topic(t, 1)
	registry := srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema(in+"-value", 1, 1, sr.Schema{Schema: oldReading})
	registry.SeedSchema(in+"-value", 2, 2, sr.Schema{Schema: newReading})
	registry.SeedSchema(out+"-value", 1, 2, sr.Schema{Schema: newReading})
	var away atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		refuse := away.Load()
		if refuse {
			http.Error(w, "not now", http.StatusServiceUnavailable)
		}
		return refuse
	})
	s.write("p.toml", fmt.Sprintf(`
[input.readings]
kafka = { seed_brokers = ["${KAFKA}"], topics = ["${TOPIC}"] }
schema_registry = { url = %[1]q }
time = "ts"

[output.print]
from = ["readings"]
stdout = {}

[output.copy]
from = ["readings"]
kafka = { seed_brokers = ["${KAFKA}"], topic = %[2]q }
schema_registry = { url = %[1]q }
`, registry.URL(), out))

	const null, seven, kelvin = "\x00", "\x02\x0e", "\x02\x02K"
	produce := func(value []byte) { s.must(k.Produce(&kgo.Record{Topic: in, Value: value})) }
	copied := func(n int) {
		t.Helper()
		_, err := k.Await(out, n)
		s.must(err)
	}
	produce(avroReading(1, "", 1, seven))
	p := s.start("run", "p.toml").streams(`{"ts":"2023-11-14T22:13:20.000001Z","temp":7,"share":0.33}`)
	copied(1)
	p.stop()

	// With no registry at the start, the known schemas work both ways. A new one waits, and so does what follows it.
	away.Store(true)
	produce(avroReading(1, "", 2, null))
	p = s.start("run", "p.toml").streams(`{"ts":"2023-11-14T22:13:20.000002Z","temp":null,"share":0.33}`)
	copied(2)
	produce(avroReading(2, kelvin, 3, seven))
	produce(avroReading(1, "", 4, seven))
	p.says("waiting for a schema", "503").stop().says(" 0 set aside")

	p = s.start("run", "p.toml").says("waiting for a schema").prints()
	away.Store(false)
	p.streams(`{"unit":"K","ts":"2023-11-14T22:13:20.000003Z","temp":7,"share":0.33}`,
		`{"ts":"2023-11-14T22:13:20.000004Z","temp":7,"share":0.33}`)
	copied(4)
	p.stop().says(" 0 set aside")

	records, err := k.Committed(out)
	s.must(err)
	var got, want []string
	for _, r := range records {
		got = append(got, fmt.Sprintf("%x", r.Value))
	}
	for _, value := range [][]byte{
		avroReading(2, null, 1, seven), avroReading(2, null, 2, null), avroReading(2, kelvin, 3, seven),
		avroReading(2, null, 4, seven),
	} {
		want = append(want, fmt.Sprintf("%x", value))
	}
	sameLines(t, got, want)
}
