package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

// fleetPipeline has state that follows the input's partitions, and a window behind a repartition topic.
const fleetPipeline = `
name = "${NAME}"

[state]
store = "${STORE:-kafka}"
standbys = "${STANDBYS:-0}"
session_timeout = "${SESSION}"

[input.readings]
kafka = { seed_brokers = ["${KAFKA}"], topics = ["${TOPIC}"] }
key = "@kafka_key"
time = "ts"
# The tests count on the last readings' windows to stay open.
watermark = "input"
max_delay = "0s"
idle_after = "0s"

[actor.pairs]
from = ["readings"]
use = "window"
params = { count = 2, every = 1, aggregates = { from = "first(n)", to = "last(n)" } }

[actor.lines]
from = ["readings"]
use = "window"
key = "line"
params = { size = "1s", aggregates = { count = "count()", sum = "sum(n)" } }

[output.results]
from = ["pairs", "lines"]
kafka = { seed_brokers = ["${KAFKA}"], topic = "${RESULTS}", event_timestamps = false }
`

const (
	fleetMachines = 60
	fleetLines    = 7
	fleetToken    = "a-token-for-the-fleet-tests"
)

// A fleet is a Kafka, and the hosts that share a pipeline in it.
type fleet struct {
	*site
	kafka                *rig.Kafka
	name, topic, results string
	producer             *kgo.Client
	// sent counts the readings, each of which is 10 ms after the last.
	sent int
}

func newFleet(t *testing.T, partitions int, options rig.KafkaOptions) *fleet {
	f := &fleet{site: newSite(t), name: rig.UniqueName("brume-test")}
	f.setenv("SESSION", "6s")
	if options.Own {
		options.Fake = append(options.Fake, kfake.GroupMinSessionTimeout(time.Second))
		f.setenv("SESSION", "3s")
	}
	f.kafka, f.topic = f.site.kafka(options, partitions)
	f.results, f.producer = f.kafka.Topic(t, 3), f.kafkaClient(f.kafka)
	f.setenv("NAME", f.name)
	f.setenv("RESULTS", f.results)
	f.setenv("BRUME_TOKEN", fleetToken)
	f.write("fleet.toml", fleetPipeline)
	return f
}

type fleetHost struct {
	*process
	fleet *fleet
	url   string
}

// host starts one, with its state in a folder of that name.
func (f *fleet) host(name string) *fleetHost {
	f.t.Helper()
	p, url := f.serve("--state", name, "fleet.toml")
	return &fleetHost{p, f, url}
}

func (h *fleetHost) status() client.Pipeline {
	h.t.Helper()
	api, err := client.New(client.Options{URL: h.url, Token: fleetToken})
	h.fleet.must(err)
	p, err := api.Pipeline(context.Background(), h.fleet.name)
	if err != nil {
		h.fatalf("%v", err)
	}
	return p
}

// runs waits until the host runs so many partitions, and the plan gives it no others.
func (h *fleetHost) runs(n int) *fleetHost {
	h.t.Helper()
	h.until(fmt.Sprintf("%d partitions", n), func() bool {
		p := h.status()
		owned := slices.DeleteFunc(p.Partitions, func(p client.Partition) bool { return p.URL != h.url })
		return len(owned) == n && p.Operators[0].Parallelism == n
	})
	return h
}

// takeovers returns how many changes the host read from the changelog each time that it took a partition.
func (h *fleetHost) takeovers() (read []int) {
	for _, after := range strings.Split(h.Stderr.String(), "changes_read=")[1:] {
		n, err := strconv.Atoi(strings.Fields(after)[0])
		h.fleet.must(err)
		read = append(read, n)
	}
	return read
}

func (f *fleet) produce(n int) error {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{
			Topic: f.topic, Key: fmt.Appendf(nil, "m%d", f.sent%fleetMachines),
			Value: fmt.Appendf(nil, `{"ts":%d,"line":"l%d","n":%d}`,
				1_700_000_000_000+10*f.sent, f.sent%fleetLines, f.sent),
		}
		f.sent++
	}
	return f.producer.ProduceSync(context.Background(), records...).FirstErr()
}

// underLoad keeps readings coming while steps runs.
func (f *fleet) underLoad(steps func()) {
	ctx, stop := context.WithCancel(context.Background())
	var feeding sync.WaitGroup
	defer feeding.Wait()
	defer stop()
	feeding.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
			if err := f.produce(10); err != nil {
				f.t.Error(err)
				return
			}
		}
	})
	steps()
}

// finish sends readings up to the end of a window, and one more for each machine, which closes it. It returns how many
// results are due.
func (f *fleet) finish() int {
	f.t.Helper()
	f.must(f.produce(100 - f.sent%100 + fleetMachines))
	return f.sent - fleetMachines + f.sent/100*fleetLines
}

// byKey waits for n results in a topic, and returns all that it has: key by key, each key's in order.
func (f *fleet) byKey(topic string, n int) (all []string) {
	f.t.Helper()
	_, err := f.kafka.Await(topic, n)
	f.must(err)
	records, err := f.kafka.Committed(topic)
	f.must(err)
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return slices.Compare(a.Key, b.Key) })
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	return all
}

// matchesOneHost finishes the readings, and checks that the results are those of one host with a local store.
func (f *fleet) matchesOneHost(hosts ...*fleetHost) []string {
	f.t.Helper()
	due, alone := f.finish(), f.kafka.Topic(f.t, 3)
	cmd := f.command(brume, "run", "--state", "alone", "fleet.toml")
	cmd.Env = append(cmd.Env, "STORE=local", "RESULTS="+alone)
	p := f.launch(cmd)
	want := f.byKey(alone, due)
	p.stop()
	f.t.Cleanup(func() {
		for _, h := range hosts {
			if f.t.Failed() {
				f.t.Logf("%s\n%s", h.url, h.Stderr.String())
			}
		}
	})
	f.byKey(f.results, due)
	for _, h := range hosts {
		h.stop()
	}
	sameLines(f.t, f.byKey(f.results, due), want)
	return want
}
