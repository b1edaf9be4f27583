package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

func TestMeshWithNoAckReplicasUsesNoIDTwiceAndDropsNoNewRecord(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	g.setenv("VIA", g.broker.URL())
	g.setenv("RUN", "run")
	g.write("files/p.toml", g.read("files/p.toml")+sendTo("tally", ""))
	g.write("cloud.toml", receiveFrom("tally", "")+toFile("tally"))
	cloud := g.start("run", "cloud.toml")
	g.boot("ack_replicas = 0")
	// Until its lease is over, the owner sends the results of commits that no peer gets.
	old := g.owner()
	stopped := g.saysAgain(old, "stopped running the pipeline")
	g.Links(old, (*rig.Proxy).Stall)
	stopped()
	g.members[old].Kill()
	successor := g.owner(old)
	g.publish(200)
	last := fmt.Sprintf(`"index":%d,`, g.published)
	g.results.until("the result of the last reading",
		func() bool { return strings.Contains(g.results.Stdout.String(), last) })

	byID := map[string]tallied{}
	for _, line := range lines(g.results.Stdout.String()) {
		var r tallied
		g.must(json.Unmarshal([]byte(line), &r))
		if first, repeated := byID[r.ID]; repeated && first != r {
			t.Fatalf("%+v has the ID of %+v", r, first)
		}
		byID[r.ID] = r
	}

	// The new owner's ticks name it. The first is among the records whose numbers the channel's receiver has had
	// already.
	tick := func(line string) bool { return strings.Contains(line, `"index":-`+successor[2:]) }
	g.results.until("a tick", func() bool { return slices.ContainsFunc(lines(g.results.Stdout.String()), tick) })
	results := lines(g.results.Stdout.String())
	first, _, _ := strings.Cut(results[slices.IndexFunc(results, tick)], `,"id":`)
	cloud.until("the new owner's first tick, "+first, func() bool {
		return strings.Contains(g.read("tally.jsonl"), first)
	})
}

func TestMeshRefusesStateInKafka(t *testing.T) {
	g := newGateways(t, "gw1", "gw2")
	g.write("files/p.toml", `[state]
store = "kafka"
[input.a]
kafka = { seed_brokers = ["127.0.0.1:1"], topics = ["in"] }
[output.b]
from = ["a"]
stdout = {}
`)
	g.up("gw1", `pipelines = ["files/p.toml"]`).exits(2).says("p.toml:2: state.store: a mesh copies the local store")
}

func TestMeshRefusesMigrations(t *testing.T) {
	w := newWatched(t)
	w.up("gw1")
	_, url := w.serve("--state", "lone", "--accept")
	const why = ": this host's pipelines are placed by its site's mesh"
	w.run(2, "migrate", "press", "--from", w.urls["gw1"], "--to", url).says("--from" + why)
	w.run(2, "migrate", "press", "--from", url, "--to", w.urls["gw1"]).says("--to" + why)
}
