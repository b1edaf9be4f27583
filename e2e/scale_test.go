package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

func TestHostsJoinDieAndFreezeUnderLoad(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 12, rig.KafkaOptions{Brokers: 2})
	f.setenv("STANDBYS", "1")
	var a, b, c *fleetHost
	f.underLoad(func() {
		a = f.host("a").runs(12)
		b, c = f.host("b"), f.host("c")
		for _, h := range []*fleetHost{b, c, a} {
			h.runs(4)
		}
		if n := len(a.takeovers()); n != 12 {
			a.fatalf("it started %d partitions, so some that it kept were stopped", n)
		}

		b.Kill()
		a.runs(6)
		c.runs(6)

		f.must(c.Cmd.Process.Signal(syscall.SIGSTOP))
		a.runs(12)
		f.must(c.Cmd.Process.Signal(syscall.SIGCONT))
		f.must(os.RemoveAll(f.path("b")))
		b = f.host("b")
		c.says("giving up this host's partitions")
		for _, h := range []*fleetHost{b, c, a} {
			h.runs(4)
		}
	})
	f.matchesOneHost(a, b, c)

	admin := kadm.NewClient(f.producer)
	offsets, err := admin.FetchOffsets(t.Context(), "brume-"+f.name)
	f.must(err)
	total := 0
	offsets.Each(func(o kadm.OffsetResponse) { total += int(o.At) })
	if total != f.sent {
		t.Errorf("the group's offsets add up to %d, want %d", total, f.sent)
	}
}

func TestAMemberJoinsInMidBatch(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, rig.KafkaOptions{Own: true})
	// The first batch of each partition waits at a server of the test's.
	arrived, release := make(chan struct{}, 1), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		select {
		case arrived <- struct{}{}:
		default:
		}
		<-release
	}))
	defer server.Close()
	f.write("fleet.toml", strings.Replace(fleetPipeline, `from = ["readings"]`, `from = ["slow"]`, 1)+fmt.Sprintf(`
[actor.slow]
from = ["readings"]
timeout = "2m"

[[actor.slow.processors]]
branch.request_map = "root = if this.n < 10 { this } else { deleted() }"
branch.processors = [{ http = { url = %q, timeout = "2m" } }]
`, server.URL))
	f.must(f.produce(500))
	a := f.host("a")
	<-arrived
	b := f.host("b")
	a.says("has 1 of 2 partitions")
	close(release)
	b.runs(1)
	f.matchesOneHost(a, b)
}

func TestARestartReadsOnlyTheTailAndANewHostRebuilds(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, rig.KafkaOptions{Own: true})
	f.setenv("SESSION", "5m") // Nothing here may wait for it.
	readAll := func(h *fleetHost) *fleetHost {
		f.must(f.produce(300))
		f.byKey(f.results, f.sent-fleetMachines)
		return h
	}
	readAll(f.host("a")).stop()
	a := readAll(f.host("a").runs(1))
	if read := a.takeovers(); !slices.Equal(read, []int{0}) {
		a.fatalf("after a clean stop it read %v changes", read)
	}
	a.Kill()
	a = readAll(f.host("a").runs(1))
	a.stop()

	b := readAll(f.host("b").runs(1))
	if tail, whole := a.takeovers()[0], b.takeovers()[0]; tail >= whole {
		b.fatalf("a restart read %d changes, and a new host %d", tail, whole)
	}
	b.stop()

	f.kafka.Fake.Compact()
	f.must(os.WriteFile(filepath.Join(f.path("b"), f.name, "kafka", "0", "state.db", "manifest"),
		[]byte("scratched"), 0o600))
	b = f.host("b")
	b.says("discarding the cache")
	f.matchesOneHost(b)
}

func TestAStandbyTakesOverWarmAndQueriesSayWhereAKeyIs(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, rig.KafkaOptions{Own: true})
	f.setenv("STANDBYS", "1")
	f.must(f.produce(3000))
	a := f.host("a").runs(2)
	f.byKey(f.results, f.sent-fleetMachines)
	b := f.host("b").runs(1)
	a.runs(1)

	for _, operator := range []string{"pairs", "lines"} {
		found := map[string]int{}
		for n := range fleetLines {
			key := fmt.Sprintf("%c%d", map[string]rune{"pairs": 'm', "lines": 'l'}[operator], n)
			ask := func(url string) error {
				api, err := client.New(client.Options{URL: url, Token: fleetToken})
				f.must(err)
				_, err = api.State(context.Background(), f.name, operator, key)
				return err
			}
			url := a.url
			if elsewhere, ok := errors.AsType[*client.Error](ask(url)); ok &&
				elsewhere.Status == http.StatusMisdirectedRequest {
				url = elsewhere.URL
			}
			f.must(ask(url))
			found[url]++
		}
		if found[a.url] == 0 || found[b.url] == 0 {
			t.Fatalf("the keys of %s were found at %v", operator, found)
		}
	}
	f.ctlShows(`owns the partitions \[0\], and follows \[1\]`, "--url", a.url, "status")
	f.run(2, "ctl", "--url", a.url, "parallelism", "pairs", "2").says("change the file")

	a.Kill()
	if read := b.runs(2).takeovers(); slices.Max(read) > 10 {
		b.fatalf("it read %v changes as it took over", read)
	}
	f.matchesOneHost(b)
}

func TestOtherOutputsKeepEveryRecordThroughAMove(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, rig.KafkaOptions{Own: true})
	f.write("fleet.toml", fleetPipeline+`
[output.copy]
from = ["pairs"]
file = { path = "${COPY}" }
id_field = "id"
`)
	f.write("blocked", "")
	f.setenv("COPY", "blocked/copy.jsonl")
	f.must(f.produce(500))
	a := f.host("a").says("cannot deliver")
	f.byKey(f.results, f.sent-fleetMachines)
	a.Kill()

	f.setenv("COPY", "copy.jsonl")
	b := f.host("b")
	b.until("every record", func() bool { return len(lines(f.read("copy.jsonl"))) >= f.sent-fleetMachines })
	ids, seen := map[string]bool{}, map[int]bool{}
	for _, line := range lines(f.read("copy.jsonl")) {
		var result struct {
			ID string
			To int
		}
		f.must(json.Unmarshal([]byte(line), &result))
		ids[result.ID], seen[result.To] = true, true
	}
	if want := f.sent - fleetMachines; len(ids) != want || len(seen) != want {
		t.Fatalf("%d ids and %d results, want %d", len(ids), len(seen), want)
	}
}

func TestARefusedRecordDoesNotStopAPartition(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1, rig.KafkaOptions{Own: true})
	small := f.kafka.Topic(t, 1, "max.message.bytes=2000")
	f.write("fleet.toml", fleetPipeline[:strings.Index(fleetPipeline, "time =")]+fmt.Sprintf(`
[output.copy]
from = ["readings"]
kafka = { seed_brokers = ["${KAFKA}"], topic = %q, compression = "none" }
`, small))
	send := func(values ...string) {
		for _, value := range values {
			f.must(f.kafka.Produce(&kgo.Record{Topic: f.topic, Value: []byte(value)}))
		}
	}
	send("1", `"`+strings.Repeat("x", 5000)+`"`, "2")
	a := f.host("a").says("dead letter")
	f.byKey(small, 2)
	send("3")
	f.byKey(small, 3)
	a.stop()
	sameLines(t, f.byKey(small, 3), []string{`{"value":1}`, `{"value":2}`, `{"value":3}`})
}

func TestASilentPartitionDoesNotHoldBackARepartitionedWindow(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, rig.KafkaOptions{Own: true})
	f.write("fleet.toml", strings.Replace(fleetPipeline, `idle_after = "0s"`, `idle_after = "1s"`, 1))
	var records []*kgo.Record
	for n := range 3 {
		records = append(records, &kgo.Record{
			Topic: f.topic, Key: fmt.Append(nil, n), Value: fmt.Appendf(nil, `{"ts":%d,"line":"l%d","n":1}`,
				1_700_000_000_000+n, n),
		})
	}
	f.must(f.kafka.Produce(records...))
	f.host("a")
	sameLines(t, f.byKey(f.results, 3),
		series(`{"key":"l%d","start":"2023-11-14T22:13:20Z","end":"2023-11-14T22:13:21Z","count":1,"sum":1}`, 0, 2))
}

func TestAReloadKeepsKafkaStateAndRefusesToStrandIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, rig.KafkaOptions{Own: true})
	f.must(f.produce(250))
	a := f.host("a").runs(2)
	f.byKey(f.results, f.sent-fleetMachines)
	f.write("fleet.toml", strings.ReplaceAll(fleetPipeline, "pairs", "couples"))
	f.run(2, "ctl", "--url", a.url, "reload").says("actor.pairs has state")
	f.write("fleet.toml", fleetPipeline+"# edited\n")
	f.run(0, "ctl", "--url", a.url, "reload")
	f.matchesOneHost(a)
}

func TestTopicsThatWouldLoseStateAreRefused(t *testing.T) {
	t.Parallel()
	const joining = `
[input.other]
kafka = { seed_brokers = ["${KAFKA}"], topics = ["other"] }
key = "@kafka_key"
time = "ts"
`
	joined := strings.Replace(fleetPipeline, `from = ["readings"]`, `from = ["readings", "other"]`, 1) + joining
	ran := func(f *fleet) *kadm.Client {
		f.host("a").runs(4).stop()
		return kadm.NewClient(f.producer)
	}
	cases := map[string]struct {
		prepare func(*fleet)
		status  int
		says    string
	}{
		"a changelog that is not compacted": {func(f *fleet) {
			f.must(f.kafka.CreateTopic("brume-"+f.name+"-changelog", 4, "cleanup.policy=delete"))
		}, 1, "cleanup.policy=delete, which would lose"},
		"more partitions": {func(f *fleet) {
			_, err := ran(f).UpdatePartitions(context.Background(), 6, f.topic)
			f.must(err)
		}, 1, "must be dealt out anew"},
		"a deleted changelog": {func(f *fleet) {
			_, err := ran(f).DeleteTopic(context.Background(), "brume-"+f.name+"-changelog")
			f.must(err)
		}, 1, "which held the state, is gone"},
		"joined topics of two sizes": {func(f *fleet) {
			f.write("fleet.toml", joined)
			f.must(f.kafka.CreateTopic("other", 3))
		}, 2, "equal keys would not meet"},
		"joined topics of two partitioners": {func(f *fleet) {
			f.write("fleet.toml", joined)
			f.must(f.kafka.CreateTopic("other", 4))
			f.must(f.produce(fleetMachines))
			for n := range 8 {
				f.must(f.kafka.Produce(&kgo.Record{
					Topic: "other", Key: fmt.Appendf(nil, "m%d", n), Value: []byte(`{"ts":1,"n":1}`),
				}))
			}
		}, 1, "give their producers the same partitioner"},
		"state on the local disk": {func(f *fleet) {
			cmd := f.command(brume, "run", "--state", "a", "fleet.toml")
			cmd.Env = append(cmd.Env, "STORE=local")
			f.must(f.produce(2 * fleetMachines))
			p := f.launch(cmd)
			f.byKey(f.results, 1)
			p.stop()
		}, 1, `from before store = "kafka"`},
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 4, rig.KafkaOptions{Own: true})
			cases[name].prepare(f)
			f.run(cases[name].status, "run", "--state", "a", "fleet.toml").says(cases[name].says)
		})
	}
}

func TestInputsOfTwoSizesMeetThroughRepartitionTopics(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, rig.KafkaOptions{Own: true})
	f.must(f.kafka.CreateTopic("other", 1))
	f.write("fleet.toml", strings.Replace(fleetPipeline, `from = ["readings"]
use = "window"
key = "line"`, `from = ["readings", "other"]
use = "window"
key = "line"`, 1)+`
[input.other]
kafka = { seed_brokers = ["${KAFKA}"], topics = ["other"] }
time = "ts"
watermark = "input"
max_delay = "0s"
idle_after = "0s"
`)
	for _, ms := range []int{500, 3_600_000} {
		f.must(f.kafka.Produce(&kgo.Record{
			Topic: "other", Value: fmt.Appendf(nil, `{"ts":%d,"line":"l0","n":1000000}`, 1_700_000_000_000+ms),
		}))
	}
	f.must(f.produce(250))
	if want := f.matchesOneHost(f.host("a")); !strings.Contains(want[0], `"count":16,"sum":1000735`) {
		t.Fatalf("the first result is %s", want[0])
	}
}
