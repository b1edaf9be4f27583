package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	chained "github.com/brume-edge/brume/bench/actors/tally"
	"github.com/brume-edge/brume/internal/rig"
)

// tallies has each result depend on all before it. Besides the readings, every owner feeds
// it ticks that only that member makes: if two ever both committed, the results would fork.
const tallies = `
[input.readings]
mqtt = { urls = ["${MQTT}"], topics = ["in"] }

[input.ticks]
generate = { interval = "20ms", mapping = 'root.index = -${TICK}' }

[actor.tally]
from = ["readings", "ticks"]
wasm = %q

[output.results]
from = ["tally"]
mqtt = { urls = ["${MQTT}"], topic = %q }
id_field = "id"
`

// A gateways is a mesh of real processes, with a proxy between each pair. Only gw1 lists the pipeline.
type gateways struct {
	*site
	*rig.Mesh
	broker  mosquitto
	results *process
	members map[string]*process
	// published counts the readings, which are numbered from 1.
	published int
}

func newGateways(t *testing.T, names ...string) *gateways {
	t.Parallel()
	g := &gateways{site: newSite(t), members: map[string]*process{}}
	g.broker = g.mosquitto(rig.MosquittoOptions{})
	g.results = g.broker.sub("out/#")
	g.writePipeline("out/first")
	var err error
	g.Mesh, err = rig.NewMesh(brume, g.dir, names...)
	g.must(err)
	t.Cleanup(g.Close)
	g.must(g.Proxy())
	t.Cleanup(func() {
		for name, p := range g.members {
			if t.Failed() {
				t.Logf("%s:\n%s", name, p.Stderr.String())
			}
		}
	})
	return g
}

func (g *gateways) writePipeline(topic string) {
	g.write("files/p.toml", fmt.Sprintf(tallies, module(g.t, "bench/actors/tally"), topic))
}

// boot starts all the members with the same further lines, and returns once each has a copy and results flow.
func (g *gateways) boot(lines ...string) {
	g.t.Helper()
	g.broker.subscribed("in", func() *process {
		for _, name := range g.Names[1:] {
			g.up(name, lines...)
		}
		return g.up("gw1", append(lines, `pipelines = ["files/p.toml"]`)...)
	})
	for _, name := range g.Names[1:] {
		// A member that takes over before it has caught up never says that it has.
		p := g.members[name]
		p.until("a whole copy", func() bool {
			log := p.Stderr.String()
			return strings.Contains(log, "has caught up") || strings.Contains(log, "running the pipeline")
		})
	}
	g.flows()
}

// up writes a member's file and starts it.
func (g *gateways) up(name string, lines ...string) *process {
	g.t.Helper()
	g.must(g.Write(name, lines...))
	g.setenv("TICK", name[2:])
	g.members[name] = g.start("node", g.File(name))
	return g.members[name]
}

// owner waits until a member that is not among the given ones runs the pipeline.
func (g *gateways) owner(but ...string) (owner string) {
	g.t.Helper()
	g.results.until("an owner", func() bool {
		for name, p := range g.members {
			if !slices.Contains(but, name) && rig.Runs(p.Stderr.String()) {
				owner = name
			}
		}
		return owner != ""
	})
	return owner
}

func (g *gateways) publish(n int) {
	g.t.Helper()
	g.broker.pub("in", series(`{"index":%d}`, g.published+1, g.published+n))
	g.published += n
}

type tallied struct {
	ID                  string
	Index, Count, Chain int64
}

// history returns the results so far without their repeats, and fails unless they are those of one unbroken run.
func (g *gateways) history() (results []tallied, readings int) {
	g.t.Helper()
	byID := map[string]tallied{}
	for _, line := range lines(g.results.Stdout.String()) {
		var r tallied
		g.must(json.Unmarshal([]byte(line), &r))
		if first, repeated := byID[r.ID]; repeated && first != r {
			g.t.Fatalf("two owners have both committed: %+v and %+v", first, r)
		}
		byID[r.ID] = r
	}
	results = slices.SortedFunc(maps.Values(byID), func(a, b tallied) int { return int(a.Count - b.Count) })
	var chain int64
	for i, r := range results {
		if chain = chained.Mix(chain, r.Index); r.Count != int64(i+1) || r.Chain != chain {
			g.t.Fatalf("result %d is %+v, after %+v", i+1, r, results[max(i-3, 0):i])
		}
		if r.Index > 0 {
			if readings++; r.Index != int64(readings) {
				g.t.Fatalf("reading %d came in place of %d", r.Index, readings)
			}
		}
	}
	return results, readings
}

// flows publishes some more, and waits until every reading has had its one result.
func (g *gateways) flows() {
	g.t.Helper()
	g.publish(50)
	last := fmt.Sprintf(`"index":%d,`, g.published)
	g.results.until("the result of the last reading",
		func() bool { return strings.Contains(g.results.Stdout.String(), last) })
	if _, readings := g.history(); readings != g.published {
		g.t.Fatalf("%d results for %d readings", readings, g.published)
	}
}

// saysAgain waits until a member has said something once more than it had when the returned function was made.
func (g *gateways) saysAgain(name, text string) (wait func()) {
	p := g.members[name]
	before := strings.Count(p.Stderr.String(), text)
	return func() {
		g.t.Helper()
		p.until("another "+text, func() bool { return strings.Count(p.Stderr.String(), text) > before })
	}
}
