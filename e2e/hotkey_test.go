package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// hotPipeline has no key. It takes the options of its input, and its parallelism. The mapping makes distinct's list
// costly, so that the window's records are worth spreading too.
const hotPipeline = `
[state]
dir = "state"

[input.log]
file = { paths = ["in.jsonl"]%s }
time = "t"
max_delay = "2m"
idle_after = "1h"

[actor.named]
from = ["log"]
mapping = 'root = this.merge({"name": this.v.string().hash("sha256").encode("hex")})'
parallelism = %[2]d

[actor.w]
from = ["named"]
use = "window"
parallelism = %[2]d
params.size = "40m"
params.slide = "20m"
params.aggregates = { n = "count()", sum = "sum(v)", q = "quantile(v, 0.9)", last = "last(v)", all = "distinct(name)" }

[output.all]
from = ["w"]
file = { path = "out.jsonl" }
`

func TestAHotKeyIsExactThroughKillsRescalesAndASavepoint(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 5, 6000
	rng := rand.New(rand.NewPCG(2, 0))
	var readings []string
	for i := range rounds * perRound {
		readings = append(readings, fmt.Sprintf(`{"t":%d,"v":%d}`+"\n", 1_700_000_000+i-rng.IntN(100), rng.IntN(300)))
	}
	finish := func(s *site, instances int) string {
		s.write("p.toml", fmt.Sprintf(hotPipeline, "", instances))
		s.run(0, "run", "--final", "p.toml")
		return s.read("out.jsonl")
	}
	calm := newSite(t)
	calm.write("in.jsonl", strings.Join(readings, ""))
	want := finish(calm, 1)

	s := newSite(t)
	s.write("out.jsonl", "")
	log, err := os.Create(s.path("in.jsonl"))
	s.must(err)
	defer log.Close()
	for i, round := range slices.Collect(slices.Chunk(readings, perRound)) {
		s.write("p.toml", fmt.Sprintf(hotPipeline, ", follow = true", 2+i%3))
		p, before := s.start("run", "p.toml"), len(s.read("out.jsonl"))
		_, err := log.WriteString(strings.Join(round, ""))
		s.must(err)
		p.until("more results", func() bool { return len(s.read("out.jsonl")) > before })
		if p.Kill(); i == 2 {
			s.run(0, "state", "export", "p.toml", "hot.savepoint")
			s.run(0, "state", "import", "--replace", "--as", "move", "p.toml", "hot.savepoint")
		}
	}
	if got := finish(s, 2); len(lines(want)) < 25 || got != want {
		t.Errorf("got %d results that differ from the %d of one instance", len(lines(got)), len(lines(want)))
	}
}
