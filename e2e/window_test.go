package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

const heldPipeline = `
[state]
dir = "state"

[input.log]
file = { paths = ["in.jsonl"], follow = true }
key = "k"
time = "t"
max_delay = "2m"
idle_after = "1h"

[actor.w]
from = ["log"]
use = "window"
params.size = "10m"
params.slide = "5m"
params.aggregates = { m = "time_mean(v)", s = "time_in(s)", d = "delta(c, 256)", q = "quantile(v, 0.9)" }

[output.all]
from = ["w"]
file = { path = "out.jsonl" }
`

func TestValuesThatHoldAreExactThroughKills(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 6, 1500
	rng := rand.New(rand.NewPCG(1, 0))
	var readings []string
	for i := range rounds * perRound {
		readings = append(readings, fmt.Sprintf(`{"k":%d,"t":%d,"v":%d,"s":%t,"c":%d}`+"\n",
			rng.IntN(2), 1_700_000_000+i-rng.IntN(100), rng.IntN(500), rng.IntN(2) == 0, i%256))
	}
	finish := func(s *site) []string {
		s.write("p.toml", strings.Replace(heldPipeline, ", follow = true", "", 1))
		s.run(0, "run", "--final", "p.toml")
		return slices.Sorted(slices.Values(lines(s.read("out.jsonl"))))
	}
	calm := newSite(t)
	calm.write("in.jsonl", strings.Join(readings, ""))
	want := finish(calm)

	s := newSite(t)
	s.write("p.toml", heldPipeline)
	s.write("out.jsonl", "")
	log, err := os.Create(s.path("in.jsonl"))
	s.must(err)
	defer log.Close()
	for round := range slices.Chunk(readings, perRound) {
		p, before := s.start("run", "p.toml"), len(s.read("out.jsonl"))
		_, err := log.WriteString(strings.Join(round, ""))
		s.must(err)
		p.until("more results", func() bool { return len(s.read("out.jsonl")) > before })
		p.Kill()
	}
	if got := finish(s); len(want) < 60 || !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAValueHoldsWhileItsMachineIsSilentAndNeedsNoStopToBeAdded(t *testing.T) {
	t.Parallel()
	s := keptSite{newSite(t)}
	broker := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", `
[input.sensors]
mqtt = { urls = ["${MQTT}"], topics = ["in"] }
time = "t"
max_delay = "0s"
idle_after = "100ms"

[actor.w]
from = ["sensors"]
use = "window"
params = { size = "200ms", aggregates = { n = "count()" } }

[output.print]
from = ["w"]
stdout = {}
fields = ["n", "s"]
`)
	p := broker.start("in", "run", "p.toml")
	broker.pub("in", []string{`{"t":1700000000,"state":"idle"}`})
	p.streams(`{"n":1}`)
	s.edit(`"count()" }`, `"count()", s = "time_in(state)" }, hold = "500ms"`)
	s.must(p.Cmd.Process.Signal(syscall.SIGHUP))
	p.says("reloaded p.toml")
	broker.pub("in", []string{`{"t":1700009000,"state":"run"}`})
	p.streams(`{"n":1}`, `{"n":1,"s":{"run":0.2}}`, `{"n":0,"s":{"run":0.2}}`, `{"n":0,"s":{"run":0.1}}`).stop()
}
