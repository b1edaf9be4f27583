package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestAScriptProjectNeedsNoCompiler(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.setenv("PATH", "")
	s.run(0, "new", "oven", "--lang", "js")
	s.run(0, "test", "oven/oven.toml")
	must.Contain(t, s.run(0, "inspect", "oven/oven.js").Stdout.String(), "temp", "limit")

	// The packed file has the script.
	s.run(0, "pack", "oven/oven.toml", "-o", "packed")
	script := s.read("oven/oven.js")
	s.must(os.Remove(s.path("oven/oven.js")))
	s.write("in.csv", "machine,ts,temp\npress,1,85\npress,2,91.50\n")
	s.setenv("INPUT", "in.csv")
	s.setenv("LIMIT", "90")
	s.exec(0, s.path("packed"), "run").prints(`{"machine":"press","temp":91.5}`)

	s.run(2, "check", "oven/oven.toml").says("oven.js does not exist")
	s.write("oven/oven.js", strings.Replace(script, "const hot =", "const hot = =", 1))
	s.run(2, "check", "oven/oven.toml").says("oven.toml:12: actor.oven.script: oven.js:8: SyntaxError")
}

// countScript numbers each machine's readings.
func countScript(version int) string {
	return fmt.Sprintf(`export function receive(record, ctx) {
  if (record.bad) throw new Error("bad reading");
  ctx.state.count = (ctx.state.count ?? 0n) + 1n;
  ctx.emit({ version: %d, count: ctx.state.count + 2n ** 63n });
}`, version)
}

func TestAScriptKeepsItsStateThroughReloadsSwapsAndKills(t *testing.T) {
	t.Parallel()
	s := &steered{site: newSite(t), t: t}
	s.setenv("BRUME_TOKEN", steerToken)
	s.broker = s.mosquitto(rig.MosquittoOptions{})
	s.write("tally.js", countScript(1))
	s.write("p.toml", strings.Replace(tallyPipeline, `wasm = "tally.wasm"`, "script = 'tally.js'\nparallelism = 2", 1))
	var count uint64
	counts := func(version int) {
		t.Helper()
		s.broker.pub("in", []string{`{"machine":"m"}`})
		count++
		s.until("a result", func() bool { return len(lines(s.read("results.jsonl"))) == int(count) })
		must.Equal(t, lines(s.read("results.jsonl"))[count-1],
			fmt.Sprintf(`{"version":%d,"count":%d}`, version, 1<<63+count))
	}
	s.begin("--watch")
	s.broker.pub("in", []string{`{"machine":"m","bad":true}`})
	counts(1)

	s.write("tally.js", countScript(2))
	s.runs(countScript(2), "", 2)
	counts(2)

	s.refuses("PUT", tallyModule, "\nexport function (", http.StatusUnprocessableEntity, "tally.js:2: SyntaxError")
	s.order("pause")
	must.Equal(t, steer[client.Swap](s, "PUT", tallyModule, countScript(3)).SHA256, digestOfModule(countScript(3)))
	s.order("resume")
	counts(3)

	s.Kill()
	s.begin()
	counts(3)
	s.stop()
	must.Contain(t, s.run(0, "state", "dead", "p.toml").Stdout.String(), "tally.js:2: bad reading")
}

// countsParts runs count.js over the topic "parts".
const countsParts = `
[input.parts]
mqtt = { urls = ["${MQTT}"], topics = ["parts"] }

[actor.count]
from = ["parts"]
script = "rules/count.js"

[output.counts]
from = ["count"]
mqtt = { urls = ["${MQTT}"], topic = "counts" }
`

// countsPart sends a part, and waits for countScript(1) to give it a number.
func countsPart(broker mosquitto, counts *process, number uint64) {
	broker.pub("parts", []string{"{}"})
	want := fmt.Sprintf(`{"version":1,"count":%d}`, 1<<63+number)
	counts.until(want, func() bool { return strings.Contains(counts.Stdout.String(), want) })
}

func TestAScriptMigrates(t *testing.T) {
	t.Parallel()
	s := newSteered(t, countsParts)
	s.write("rules/count.js", countScript(1))
	var source *mover
	s.broker.subscribed("parts", func() *process {
		source = s.mover("a", "p.toml")
		return source.process
	})
	target, counts := s.mover("b", accepting...), s.broker.sub("counts")
	countsPart(s.broker, counts, 1)
	s.write("rules/count.js", "an edit that was never loaded")
	source.moveTo(target).exits(0)
	countsPart(s.broker, counts, 2)
}

func TestAScriptGoesToEveryMemberOfAMesh(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	g.write("files/p.toml", g.read("files/p.toml")+countsParts)
	g.write("files/rules/count.js", countScript(1))
	g.broker.subscribed("parts", func() *process {
		g.boot()
		return g.members["gw1"]
	})
	counts := g.broker.sub("counts")
	countsPart(g.broker, counts, 1)
	g.must(os.RemoveAll(g.path("files")))
	g.members["gw1"].stop()
	g.owner("gw1")
	countsPart(g.broker, counts, 2)
}
