package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/internal/rig"
)

// state runs a verb of `brume state` with the folder of host a.
func (f *fleet) state(status int, verb string, args ...string) *process {
	f.t.Helper()
	return f.run(status, append([]string{"state", verb, "--state", "a", "fleet.toml"}, args...)...)
}

func (f *fleet) edit(oldAndNew ...string) {
	f.write("fleet.toml", strings.NewReplacer(oldAndNew...).Replace(f.read("fleet.toml")))
}

// runThrough runs host a until it has read so many more readings, which leave windows open, and stops it.
func (f *fleet) runThrough(n int) *process {
	f.t.Helper()
	f.must(f.produce(n))
	p := f.start("run", "--state", "a", "fleet.toml")
	p.until("every pair", func() bool { return len(f.pairs(f.results)) >= f.sent-fleetMachines })
	return p.stop()
}

type pair struct {
	Key      string
	From, To int
}

func (f *fleet) parsePairs(results []string) (pairs []pair) {
	for _, text := range results {
		var p pair
		if f.must(json.Unmarshal([]byte(text), &p)); p.To > 0 {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

func (f *fleet) pairs(topic string) []pair { return f.parsePairs(f.committedValues(f.kafka, topic)) }

// placeBy has the next readings partitioned by a hash of their keys.
func (f *fleet) placeBy(hash func([]byte) uint32) {
	f.producer = f.kafkaClient(f.kafka, kgo.RecordPartitioner(kgo.StickyKeyPartitioner(func(key []byte, n int) int {
		return int(hash(key) % uint32(n))
	})))
}

func (f *fleet) send(key, value string) {
	f.t.Helper()
	f.must(f.producer.ProduceSync(f.t.Context(),
		&kgo.Record{Topic: f.topic, Key: []byte(key), Value: []byte(value)}).FirstErr())
}

type storedNode struct {
	Name                        string
	Keys, Timers, Held, Backlog int
	DeadLetters                 int `json:"dead_letters"`
	Watermark                   string
}

func (f *fleet) stored() []storedNode {
	f.t.Helper()
	var summary struct{ Nodes []storedNode }
	f.must(json.Unmarshal([]byte(f.state(0, "show", "--json").Stdout.String()), &summary))
	return summary.Nodes
}

func TestASavepointGoesToKafkaAndBackInMidStream(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, rig.KafkaOptions{Own: true})
	f.edit(`time = "ts"`, "time = \"ts\"\ndedupe = \"n\"", "[output.results]", `[actor.ordered]
from = ["readings"]
use = "window"
key = "line"
order = "time"
params = { count = 2, every = 1, aggregates = { from = "first(n)", to = "last(n)" } }

[output.copy]
from = ["ordered"]
file = { path = "${COPY}" }

[output.results]`)
	f.write("blocked", "")
	f.setenv("COPY", "blocked/copy.jsonl")
	// Each run first meets a repeat of a reading that an earlier one has seen, and a record that it cannot read.
	trouble := func() {
		f.send("m1", `{"ts":1700000000010,"line":"l1","n":1}`)
		f.send(fmt.Sprint("m", f.sent%7), "{")
	}
	move := func(to string) {
		t.Helper()
		before := f.stored()
		if !slices.ContainsFunc(before, func(n storedNode) bool { return n.Held > 0 }) ||
			!slices.ContainsFunc(before, func(n storedNode) bool { return n.Timers > 0 }) ||
			!slices.ContainsFunc(before, func(n storedNode) bool { return n.Backlog > 0 }) ||
			before[0].DeadLetters == 0 {
			t.Fatalf("there is too little to move: %+v", before)
		}
		f.state(0, "export", "p.savepoint")
		f.setenv("STORE", to)
		f.run(1, "run", "--state", "a", "fleet.toml").says("brume state import")
		f.state(0, "import", "--as", "move", "p.savepoint")
		if f.state(0, "verify"); !slices.Equal(f.stored(), before) {
			t.Fatalf("it held\n%+v\nand holds\n%+v", before, f.stored())
		}
	}

	f.setenv("STORE", "local")
	f.must(f.produce(fleetMachines))
	trouble()
	f.runThrough(270)
	move("kafka")
	trouble()
	f.runThrough(310)
	move("local")
	trouble()

	due := f.finish()
	closed := f.sent - fleetMachines
	results := func(dir, topic string) (all []string) {
		f.setenv("COPY", dir+".jsonl")
		f.setenv("RESULTS", topic)
		p := f.start("run", "--state", dir, "fleet.toml")
		var ordered []pair
		p.until("the backlog", func() bool {
			ordered = slices.DeleteFunc(f.parsePairs(lines(f.read(dir+".jsonl"))), func(p pair) bool {
				return p.To >= closed
			})
			return len(ordered) >= closed-fleetLines
		})
		f.byKey(topic, due)
		p.stop()
		slices.SortStableFunc(ordered, func(a, b pair) int { return strings.Compare(a.Key, b.Key) })
		for _, p := range ordered {
			all = append(all, fmt.Sprint(p))
		}
		return append(all, f.byKey(topic, due)...)
	}
	sameLines(t, results("a", f.results), results("unbroken", f.kafka.Topic(t, 3)))
	if dead := lines(f.state(0, "dead").Stdout.String()); len(dead) != 3 {
		t.Errorf("the dead letters are %q", dead)
	}
}

func TestStateFollowsItsKeysToMorePartitions(t *testing.T) {
	t.Parallel()
	for name, hash := range map[string]func([]byte) uint32{"murmur2": nil, "crc32": crc32.ChecksumIEEE} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, 3, rig.KafkaOptions{Own: true})
			connect := func() {
				if f.producer = f.kafkaClient(f.kafka); hash != nil {
					f.placeBy(hash)
				}
			}
			connect()
			f.runThrough(330)
			_, err := kadm.NewClient(f.producer).UpdatePartitions(t.Context(), 5, f.topic)
			f.must(err)
			connect()
			f.run(1, "run", "--state", "a", "fleet.toml").says("must be dealt out anew")
			f.state(0, "export", "p.savepoint")
			f.state(2, "import", "p.savepoint").says("add --replace")
			f.state(0, "import", "--replace", "--as", "move", "p.savepoint").neverSaid("will not find")

			due := f.finish()
			a := f.host("a").says("discarding the cache")
			f.byKey(f.results, due)
			a.stop()
			results, counted, ids := f.byKey(f.results, due), 0, map[string]bool{}
			for _, text := range results {
				var r struct{ From, To, Count int }
				if f.must(json.Unmarshal([]byte(text), &r)); r.To > 0 && r.To-r.From != fleetMachines {
					t.Errorf("%s skips a reading", text)
				} else if r.To == 0 {
					counted += r.Count
				}
			}
			f.must(f.kafka.EachCommitted(f.results, func(r *kgo.Record) {
				ids[string(r.Headers[len(r.Headers)-1].Value)] = true
			}))
			if len(results) != due || len(ids) != due || counted != f.sent-fleetMachines {
				t.Errorf("%d results with %d ids, want %d; the windows count %d of %d readings",
					len(results), len(ids), due, counted, f.sent-fleetMachines)
			}
		})
	}
}

func TestAnInterruptedImportIsNeverRunAndCanBeFinished(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, rig.KafkaOptions{Own: true})
	f.runThrough(330)
	f.stdin = f.state(0, "export", "-").Stdout.String()

	// The first partition is filled, and no other.
	var commits atomic.Int64
	var mended atomic.Bool
	f.kafka.Fake.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if f.kafka.Fake.KeepControl(); mended.Load() || commits.Add(1) == 1 {
			return nil, nil, false
		}
		return nil, errors.New("the link is down"), true
	})
	importing := f.start("state", "import", "--replace", "--state", "a", "fleet.toml", "-")
	importing.until("the second commit", func() bool { return commits.Load() > 1 })
	importing.Kill()
	mended.Store(true)

	f.stdin = ""
	f.run(1, "run", "--state", "b", "fleet.toml").says("was interrupted", "brume state import", "importing.savepoint")
	f.state(1, "export", "half.savepoint").says("was interrupted")
	spare := "a/" + f.name + "/importing.savepoint"
	if f.state(0, "import", spare); f.read(spare) != "" {
		t.Error("the spare savepoint is still there")
	}
	f.matchesOneHost(f.host("a"))
}

func TestEditsToKafkaStateAreSettledByEachVerb(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, rig.KafkaOptions{Own: true})
	const extra = "[actor.extra]\nfrom = [\"readings\"]\nuse = \"detect\"\nparams = { fields = [\"n\"] }\n" +
		"[output.nowhere]\nfrom = [\"extra\"]\nfile = { path = \"extra.jsonl\" }\n"
	f.write("fleet.toml", fleetPipeline+extra)
	f.state(1, "show").says("has no state in Kafka")
	f.must(f.produce(330))
	a := f.host("a").runs(3)
	a.until("every pair", func() bool { return len(f.pairs(f.results)) == f.sent-fleetMachines })
	f.state(1, "drop", "extra").says("stop every host")
	f.state(1, "export", "p.savepoint").says("stop every host")
	if key := f.state(0, "show", "pairs", "m7").Stdout.String(); !strings.Contains(key, `"key":"m7"`) {
		t.Errorf("beside a host, it shows %s", key)
	}
	a.stop()

	f.edit(extra, "", "pairs", "couples", "actor.lines", "actor.rows", `"lines"`, `"rows"`, `"1s"`, `"1000ms"`)
	refused := func(why ...string) { f.run(2, "run", "--state", "a", "fleet.toml").says(why...) }
	refused("actor.extra has state", "actor.pairs has state", "actor.lines has state")
	f.state(2, "drop", "extras").says(`did you mean "extra"`)
	f.state(0, "drop", "extra").says("60 keys")
	f.state(2, "rename", "pairs", "lines").says("has data")
	f.state(0, "rename", "pairs", "couples")
	f.state(0, "rename", "lines", "rows")
	refused("the param size")
	f.state(0, "keep", "rows")
	f.matchesOneHost(f.host("a"))
}

func TestDeadLettersInKafkaAreReplayedAndDiscarded(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, rig.KafkaOptions{Own: true})
	f.edit("[output.results]", `[actor.check]
from = ["readings"]
mapping = 'root = if this.n < 6 { throw("too early") } else { deleted() }'

[actor.tally]
from = ["check"]
use = "window"
key = "line"
params = { count = 1, aggregates = { to = "last(n)" } }

[output.tallies]
from = ["tally"]
file = { path = "tallies.jsonl" }

[output.results]`)
	f.runThrough(130)
	numbers := map[string]string{}
	for _, line := range lines(f.state(0, "dead").Stdout.String()) {
		var letter struct {
			Number json.Number
			Key    string
		}
		f.must(json.Unmarshal([]byte(line), &letter))
		numbers[letter.Key] = letter.Number.String()
	}
	f.state(0, "dead", "--discard", numbers["m0"], numbers["m1"]).says("2 discarded")
	f.state(2, "dead", "--discard", numbers["m1"]).says("there is no dead letter")
	f.state(3, "replay", numbers["m2"]).says("1 replayed, 1 failed again")
	f.edit(`throw("too early")`, "this")
	f.state(0, "replay", numbers["m4"], numbers["m5"]).says("2 replayed, 0 failed again")
	f.state(2, "export", "p.savepoint").says("has records on their way")

	a := f.host("a")
	a.until("the replayed records", func() bool { return len(lines(f.read("tallies.jsonl"))) == 2 })
	a.stop()
	if got := f.parsePairs(slices.Sorted(slices.Values(lines(f.read("tallies.jsonl"))))); !slices.Equal(got,
		[]pair{{"l4", 0, 4}, {"l5", 0, 5}}) {
		t.Errorf("the replay gave %v", got)
	}
	if left := lines(f.state(0, "dead").Stdout.String()); len(left) != 2 {
		t.Errorf("left are %q", left)
	}

	// A record that no host can finish leaves as a dead letter.
	f.state(0, "replay", numbers["m3"])
	f.state(0, "export", "--set-aside", "p.savepoint").says("--node tally", "records=1")
	f.state(0, "import", "--replace", "p.savepoint")
	f.state(0, "replay", "--node", "tally").says("1 replayed, 0 failed again")
	if got := f.parsePairs(lines(f.read("tallies.jsonl"))); len(got) != 3 || got[2] != (pair{"l3", 0, 3}) {
		t.Errorf("after an export and an import, the replays gave %v", got)
	}
}

func TestWithoutLinksAnExportRunsBesideTheHosts(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, rig.KafkaOptions{Own: true})
	f.edit("key = \"line\"\n", "")
	f.underLoad(func() {
		a := f.host("a")
		a.until("some pairs", func() bool { return len(f.pairs(f.results)) > fleetMachines })
		f.state(0, "export", "p.savepoint")
		f.state(1, "import", "--replace", "p.savepoint").says("stop every host")
		a.stop().neverSaid("interrupted")
	})

	// A copy goes on from each key's state with the very next reading.
	copied := f.kafka.Topic(t, 1)
	f.setenv("STORE", "local")
	f.setenv("RESULTS", copied)
	f.must(f.produce(fleetMachines))
	f.run(0, "state", "import", "--as", "copy", "--state", "b", "fleet.toml", "p.savepoint")
	b := f.start("run", "--state", "b", "fleet.toml")
	b.until("each machine's last pair", func() bool {
		return len(slices.DeleteFunc(f.pairs(copied), func(p pair) bool {
			return p.To < f.sent-fleetMachines
		})) == fleetMachines
	})
	for _, p := range f.pairs(copied) {
		if p.To-p.From != fleetMachines {
			t.Errorf("%v skips or repeats a reading", p)
		}
	}
}

func TestKeysThatFollowNoRuleAreNotPlacedBlindly(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, rig.KafkaOptions{Own: true})
	f.placeBy(func(key []byte) uint32 { return uint32(key[len(key)-1]) })
	f.must(f.kafka.Produce(&kgo.Record{
		Topic: f.topic, Partition: 2, Key: []byte("m0"), Value: []byte(`{"ts":1700000000000,"line":"l0","n":0}`),
	}))
	f.runThrough(130)
	f.state(2, "export", "p.savepoint").says(`more than one partition: 1, such as "m0"`, "--keep-one")
	f.state(0, "export", "--keep-one", "p.savepoint")
	f.state(2, "import", "--replace", "p.savepoint").says("no rule that Brume knows", "--partitioner")
	f.state(2, "import", "--replace", "--partitioner", "md5", "p.savepoint").says("choose from murmur2")
	f.state(0, "verify")
	f.state(0, "import", "--replace", "--partitioner", "crc32", "p.savepoint").says("not where CRC32")
}

func TestStateFromAnotherKindOfInputIsTakenAlong(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, rig.KafkaOptions{Own: true})
	f.edit(`key = "@kafka_key"`, `key = "machine"`)
	shared := f.read("fleet.toml")
	f.edit(`kafka = { seed_brokers = ["${KAFKA}"], topics = ["${TOPIC}"] }`,
		`file = { paths = ["old.jsonl"] }`, "${STORE:-kafka}", "local")
	f.write("old.jsonl", `{"ts":1700000000000,"machine":"m","line":"l","n":1}`+"\n")
	f.run(0, "run", "--state", "a", "fleet.toml")
	f.state(0, "export", "p.savepoint")

	f.write("fleet.toml", shared)
	f.state(0, "import", "p.savepoint").says("input readings was file", "brume state drop")
	if _, err := os.Stat(f.path("a/" + f.name + "/state.db.before-kafka")); err != nil {
		t.Error(err)
	}
	f.run(2, "run", "--state", "a", "fleet.toml").says("was file but is now kafka")
	f.state(0, "drop", "readings")
	f.send("", `{"ts":1700000000010,"machine":"m","line":"l","n":2}`)
	f.host("a").until("the pair", func() bool { return slices.Equal(f.pairs(f.results), []pair{{"m", 1, 2}}) })
}
