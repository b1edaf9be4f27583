package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/rig"
)

// largeStep closes a day's worth of windows for each key when the last reading comes, which is more than one part.
const largeStep = `
key = "k"
time = "ts"
watermark = "input"
max_delay = "0s"
idle_after = "0s"

[actor.sliding]
from = ["in"]
use = "window"
params = { size = "24h", slide = "1s", aggregates = { a_count_whose_long_name_makes_each_result_larger = "count()" } }
`

const largeStepResults = 2 * 86_400

var largeStepReadings = append(series(`{"k":"m%d","ts":1700000000}`, 1, 2), `{"k":"last","ts":1700600000}`)

func TestAKillAmongThePartsOfAStepChangesNoResult(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("in.jsonl", asLines(largeStepReadings))
	s.write("p.toml", "[input.in]\nfile = { paths = ['in.jsonl'] }"+largeStep+
		"[output.out]\nfrom = ['sliding']\nfile = { path = 'out.jsonl' }\n")
	s.run(0, "run", "--state", "unbroken", "p.toml")
	want := lines(s.read("out.jsonl"))
	if s.must(os.Remove(s.path("out.jsonl"))); len(want) != largeStepResults {
		t.Fatalf("an unbroken run gives %d results", len(want))
	}

	p := s.start("run", "--state", "state", "p.toml")
	p.until("a part", func() bool {
		tables, _ := filepath.Glob(s.path("state/p/state.db/*.table"))
		return len(tables) > 0
	})
	p.Kill()
	s.run(0, "run", "--state", "state", "p.toml")
	if !slices.Equal(lines(s.read("out.jsonl")), want) {
		t.Error("the results differ from those of an unbroken run")
	}
	s.run(0, "state", "verify", "--state", "state", "p.toml")

	t.Run("with state in Kafka", func(t *testing.T) {
		s := newSite(t)
		k, topic := s.kafka(rig.KafkaOptions{}, 1)
		s.must(k.Fake.CreateTopic("source", 1, nil))
		for _, reading := range largeStepReadings {
			s.must(k.Produce(&kgo.Record{Topic: "source", Value: []byte(reading)}))
		}
		s.write("p.toml", "[state]\nstore = 'kafka'\nhost = 'a'\n"+
			"[input.in]\nkafka = { seed_brokers = ['${KAFKA}'], topics = ['source'] }"+largeStep+
			"[output.out]\nfrom = ['sliding']\nkafka = { seed_brokers = ['${KAFKA}'], topic = '${TOPIC}' }\n")
		p := s.start("run", "p.toml")
		p.until("a part", func() bool {
			size := 0
			_ = k.EachCommitted("brume-p-changelog", func(r *kgo.Record) { size += len(r.Value) }) // It comes to exist.
			return size > 1<<20
		})
		p.Kill()
		p = s.start("run", "p.toml")
		p.until("the results", func() bool {
			_, err := k.Await(topic, largeStepResults)
			return err == nil
		})
		if p.stop(); !slices.Equal(s.committedValues(k, topic), want) {
			t.Error("the results differ from those of an unbroken run")
		}
	})
}
