package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/rig"
)

// countEach10s counts the records of the input named in, and keeps the late ones.
const countEach10s = `
[actor.w]
from = ["in"]
use = "window"
params = { size = "10s", aggregates = { n = "count()" } }

[output.print]
from = ["w"]
stdout = {}

[output.tardy]
from = ["w.late"]
file = { path = "late.jsonl" }
`

const (
	timedFile = `file = { paths = ["in.jsonl"] }`
	timedMQTT = `mqtt = { urls = ["${MQTT}"], topics = ["in"] }`
	// origin is a whole minute in 2023, in seconds.
	origin = 1_700_000_040
)

func timedInput(name string, options ...string) string {
	return fmt.Sprintf("[input.%s]\nkey = \"k\"\ntime = \"t\"\n%s\n", name, strings.Join(options, "\n"))
}

// timed returns a record for each of some seconds after the origin.
func timed(key string, seconds ...int64) (records []string) {
	for _, second := range seconds {
		records = append(records, fmt.Sprintf(`{"k":%q,"t":%d}`, key, origin+second))
	}
	return records
}

func tally(key string, start int64, n int) string {
	stamp := func(second int64) string { return time.Unix(origin+second, 0).UTC().Format(time.RFC3339) }
	return fmt.Sprintf(`{"key":%q,"start":%q,"end":%q,"n":%d}`, key, stamp(start), stamp(start+10), n)
}

func TestARecordFrom2099(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", timedInput("in",
		timedFile)+countEach10s+"[output.bad]\nfrom = [\"in.errors\"]\nfile = { path = \"bad.jsonl\" }\n")
	const stray = `{"k":"a","t":"2099-01-01T00:00:00Z"}`
	s.write("in.jsonl", asLines(slices.Concat(timed("a", 1), []string{stray}, timed("a", 2, 11))))
	s.run(0, "run", "p.toml").prints(tally("a", 0, 2), tally("a", 10, 1)).neverSaid(" late")
	if bad := s.rejects("bad.jsonl"); len(bad) != 1 || bad[0].Payload != stray ||
		!strings.Contains(bad[0].Error, "max_ahead") {
		t.Errorf("the errors are %+v", bad)
	}
}

func TestAnInputFallsSilent(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", timedInput("in", timedMQTT, `max_delay = "0s"`, `idle_after = "200ms"`)+countEach10s)
	p := m.start("in", "run", "p.toml")
	m.pub("in", timed("a", 9))
	p.streams(tally("a", 0, 1))
	m.pub("in", timed("a", 8))
	p.until("the late record", func() bool { return s.read("late.jsonl") == asLines(timed("a", 8)) })
	p.stop().prints(tally("a", 0, 1)).says("1 late")
}

func TestOnePartitionFallsSilent(t *testing.T) {
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{}, 2)
	produce := func(partition int32, values ...string) {
		for _, value := range values {
			s.must(k.Produce(&kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}))
		}
	}
	input := timedInput("in", `kafka = { seed_brokers = ["${KAFKA}"], topics = ["${TOPIC}"] }`,
		`watermark = "input"`, `max_delay = "0s"`)
	produce(0, timed("busy", 1, 11, 3600)...)
	produce(1, timed("quiet", 2, 12)...)

	// The slower partition holds the watermark at 12 s.
	s.write("p.toml", input+`idle_after = "0s"`+countEach10s)
	first := []string{tally("busy", 0, 1), tally("quiet", 0, 1)}
	s.start("run", "p.toml").streams(first...).stop().prints(first...)

	s.write("p.toml", input+`idle_after = "200ms"`+countEach10s)
	p := s.start("run", "p.toml").streams(tally("busy", 10, 1), tally("quiet", 10, 1))
	produce(1, timed("quiet", 13)...)
	p.until("the late record", func() bool { return s.read("late.jsonl") == asLines(timed("quiet", 13)) })
	p.stop().says("1 late")
}

func TestAReplayEqualsTheLiveRun(t *testing.T) {
	var records []string
	for i := range int64(300) {
		records = append(records, timed(fmt.Sprint("m", i%3), i-i*i%23)...)
	}
	records = append(records, timed("last", 1000)...)
	sliding := strings.Replace(countEach10s, `size = "10s"`, `size = "10s", slide = "4s"`, 1)

	replay := newSite(t)
	replay.write("p.toml", timedInput("in", timedFile, `max_delay = "3s"`)+sliding)
	replay.write("in.jsonl", asLines(records))
	want := lines(replay.run(0, "run", "--state", "kept", "p.toml").Stdout.String())
	if late := lines(replay.read("late.jsonl")); len(want) < 100 || len(late) == 0 {
		t.Fatalf("%d results and %d late records prove too little", len(want), len(late))
	}

	live := newSite(t)
	m := live.mosquitto(rig.MosquittoOptions{})
	live.write("p.toml", timedInput("in", timedMQTT, `max_delay = "3s"`)+sliding)
	p := m.start("in", "run", "p.toml")
	m.pub("in", records)
	p.streams(want...).stop()
	sameLines(t, lines(live.read("late.jsonl")), lines(replay.read("late.jsonl")))
}

func TestADeviceClockStepsFrom1970AndBackAnHour(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", timedInput("in", timedFile, `max_delay = "0s"`)+strings.Replace(countEach10s, `size = "10s"`,
		`size = "10s", slide = "5s"`, 1))
	s.write("in.jsonl", asLines(timed("a", 21-origin, 1, -3599, 2)))
	s.run(0, "run", "p.toml").says("1 late").
		prints(tally("a", 15-origin, 1), tally("a", 20-origin, 1), tally("a", -5, 2), tally("a", 0, 2))
	sameLines(t, lines(s.read("late.jsonl")), timed("a", -3599))
}

func TestWindowsStayOpenUntilFinal(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", timedInput("in", timedFile)+countEach10s)
	s.write("in.jsonl", asLines(timed("a", 1, 11)))
	s.run(0, "run", "--state", "kept", "p.toml").prints(tally("a", 0, 1)).says("stay open for the next run in w",
		"--final")
	s.write("in.jsonl", asLines(timed("a", 1, 11, 12)))
	s.run(0, "run", "--state", "kept", "--final", "p.toml").prints(tally("a", 10, 2)).neverSaid("stay open")
	s.run(0, "run", "--state", "kept", "--final", "p.toml").prints()
}

func TestEachKeyCanHaveItsOwnWatermark(t *testing.T) {
	s := newSite(t)
	s.write("in.jsonl", asLines(slices.Concat(timed("fast", 3600), timed("slow", 1, 2, 11), timed("fast", 3611))))
	s.write("p.toml", timedInput("in", timedFile, `watermark = "input"`, `max_delay = "0s"`)+countEach10s)
	s.run(0, "run", "--state", "one", "p.toml").prints(tally("fast", 3600, 1)).says("3 late")
	s.write("p.toml", timedInput("in", timedFile, `watermark = "per_key"`)+countEach10s)
	s.run(0, "run", "--state", "each", "p.toml").prints(tally("slow", 0, 2), tally("fast", 3600, 1)).neverSaid(" late")
}

func TestStateTTLForgetsAnIdleKey(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", timedInput("in", timedFile)+`
[actor.pairs]
from = ["in"]
use = "window"
state_ttl = "1m"
params = { count = 2, aggregates = { times = "collect(t)" } }

[output.print]
from = ["pairs"]
stdout = {}
fields = ["times"]
`)
	s.write("in.jsonl", asLines(timed("a", 0, 100, 150)))
	s.run(0, "run", "p.toml").prints(fmt.Sprintf(`{"times":[%d,%d]}`, origin+100, origin+150))
}

func TestOrderByTimeMergesInputs(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", timedInput("in", timedFile, `max_delay = "5s"`)+timedInput("other",
		`file = { paths = ["other.jsonl"] }`)+`
[actor.merged]
from = ["other", "in"]
mapping = "root = this"
order = "time"

[output.print]
from = ["merged"]
stdout = {}
`)
	s.write("in.jsonl", asLines(timed("a", 3, 1, 4)))
	s.write("other.jsonl", asLines(timed("b", 2, 4, 5)))
	s.run(0, "run", "p.toml").prints(slices.Concat(timed("a", 1), timed("b", 2), timed("a", 3), timed("b", 4),
		timed("a", 4), timed("b", 5))...)
}

func TestMaxLeadPausesAFastInput(t *testing.T) {
	const records = 40_000
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", timedInput("in", timedMQTT, `max_delay = "0s"`)+timedInput("fast", timedFile, "max_lead = 10")+
		strings.Replace(countEach10s, `["in"]`, `["in", "fast"]`,
			1)+"[output.read]\nfrom = [\"fast\"]\nfile = { path = \"read.jsonl\" }\n")
	s.write("in.jsonl", strings.Repeat(asLines(timed("a", 1)), records)+asLines(timed("a", 10)))
	m.start("in", "run", "p.toml").says("paused at max_lead until input in catches up").stop().prints()
	if read := len(lines(s.read("read.jsonl"))); read == 0 || read > records/2 {
		t.Errorf("the fast input read %d of %d records", read, records)
	}
	m.pub("in", timed("a", 10))
	s.start("run", "p.toml").streams(tally("a", 0, records)).stop()
}

func TestBadWindowParamsFailCheckWithTheirLines(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", `[input.in]
stdin = {}

[actor.w]
from = ["in"]
use = "window"

[actor.w.params]
size = "0s"
time_zone = "Berlin"
gap = "1s"

[actor.w.params.aggregates]
n = "count()"
typical = "average(temp)"

[output.print]
from = ["w"]
stdout = {}
`)
	report := lines(s.run(2, "check", "p.toml").Stderr.String())
	for line, want := range map[int]string{
		9: "longer than 0", 10: "must be a time zone", 11: "does not go with size",
		15: `"average", which is not an aggregate`,
	} {
		if !slices.ContainsFunc(report, func(problem string) bool {
			return strings.Contains(problem, fmt.Sprintf("p.toml:%d: actor.w", line)) && strings.Contains(problem, want)
		}) {
			t.Errorf("line %d is not said to have the problem %q:\n%s", line, want, asLines(report))
		}
	}
}
