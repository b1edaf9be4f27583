package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/brume-edge/brume/internal/rig"
)

// In toSplit the site and the cloud feed each other, and the last window closes only if the end gets round.
const toSplit = `name = "press"
[input.readings]
simulator = { seed = 7, machines = 3, count = 4500, speed = "${SPEED}" }
key = "machine"
time = "ts"
group = "site"

[actor.edges]
from = ["readings"]
wasm = "modules/detect.wasm"
params = { fields = ["mf01"] }
group = "site"

[actor.counts]
from = ["edges"]
use = "window"
params = { size = "200ms", aggregates = { n = "count()", first = "first(changes.mf01)" } }
group = "cloud"

[output.results]
from = ["counts"]
file = { path = "results.jsonl" }
group = "site"
`

func (s *site) sortedLines(name string) []string {
	return slices.Sorted(slices.Values(lines(s.read(name))))
}

func testSplitSurvivesKills(t *testing.T, via string) {
	s := newSite(t)
	s.write("press.toml", toSplit)
	s.must(os.Mkdir(s.path("modules"), 0o755))
	s.copy(module(t, "plugins/detect"), "modules/detect.wasm")
	s.run(0, "split", "press.toml", "--via", via, "--out", "parts")
	s.run(0, "pack", "parts/cloud.toml", "-o", "cloud")

	s.setenv("SPEED", "0")
	s.run(0, "run", "press.toml")
	want := s.sortedLines("results.jsonl")
	s.must(os.Remove(s.path("results.jsonl")))
	s.must(os.RemoveAll(s.path("modules")))

	s.setenv("SPEED", "3")
	starts := []func() *process{
		func() *process { return s.start("run", "parts/site.toml") },
		func() *process { return s.launch(s.command(s.path("cloud"))) },
	}
	running := []*process{starts[0](), starts[1]()}
	for i, start := range starts {
		seen := len(lines(s.read("results.jsonl")))
		running[0].until("more results", func() bool {
			return len(lines(s.read("results.jsonl"))) >= min(seen+len(want)/4, len(want))
		})
		running[i].Kill()
		t.Logf("killed part %d at %d of %d results", i, len(lines(s.read("results.jsonl"))), len(want))
		running[i] = start()
	}
	running[0].exits(0)
	running[1].exits(0)
	if got := s.sortedLines("results.jsonl"); len(want) < 200 || !slices.Equal(got, want) {
		t.Errorf("the parts gave %d results, and the whole %d:\n%.1000s\n\n%.1000s",
			len(got), len(want), strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestSplitOverMQTTSurvivesKills(t *testing.T) {
	testSplitSurvivesKills(t, "mqtt://"+rig.StartMosquitto(t, rig.MosquittoOptions{}).Addr)
}

func TestSplitOverKafkaSurvivesKills(t *testing.T) {
	testSplitSurvivesKills(t, "kafka://"+rig.StartKafka(t, rig.KafkaOptions{}).Seeds())
}

func TestSplitRunsAnImportedWorkflow(t *testing.T) {
	s := newSite(t)
	s.setenv("BRUME_VIA", "mqtt://"+rig.StartMosquitto(t, rig.MosquittoOptions{}).Addr)
	s.copy(filepath.Join(root, "host/internal/tool/split/testdata/diamond.xml"), "diamond.xml")
	s.write("in.jsonl", "{\"n\":1}\n{\"n\":2}\n")
	s.write("actors.toml", `input.numbers.file = { paths = ["in.jsonl"] }
output.results.file = { path = "results.jsonl" }
task.prepare.mapping = "root.n = this.n * 10"
task.B.mapping = "root.n = this.n + 1"
task."r*".mapping = "root.n = this.n + 2"
task."*".mapping = "root.n = this.n * 2"
`)
	s.run(2, "split", "diamond.xml", "--out", "parts").says("--groups FILE or --auto K")
	s.run(0, "split", "diamond.xml", "--auto", "2", "--actors", "actors.toml", "--out", "parts")
	first := s.start("run", "parts/part1.toml")
	s.run(0, "run", "parts/part2.toml")
	first.exits(0)
	if got := s.sortedLines("results.jsonl"); !slices.Equal(got,
		[]string{`{"n":22}`, `{"n":24}`, `{"n":42}`, `{"n":44}`}) {
		t.Errorf("got %q", got)
	}
}

// TestSplitRunsWhatPlanChose starts each service of the compose file as a process, with its variables.
func TestSplitRunsWhatPlanChose(t *testing.T) {
	s := newSite(t)
	s.write("press.toml", strings.Replace(planned, `mqtt = { urls = ["${PLAN_BROKER}"], topics = ["plant"] }`,
		`file = { paths = ["data/${BRUME_STREAMS}.jsonl"] }`+"\ntime = \"ts\"", 1))
	s.write("site.toml", `cloud = "south"
node = { north = {}, west = {}, south = {} }
delays = { default = "20ms", round_trip = false }
stream.one = { origin = "north", rate = 100, size = 30, keys = ["one"] }
stream.two = { origin = "west", rate = 100, size = 30, keys = ["two"] }
actor.edges = { selectivity = 0.01, cost = "1us" }
`)
	for _, name := range []string{"one", "two"} {
		s.write("data/"+name+".jsonl",
			fmt.Sprintf("{\"machine\":%q,\"ts\":1,\"on\":0}\n{\"machine\":%[1]q,\"ts\":2,\"on\":1}\n", name))
	}
	s.run(0, "plan", "press.toml", "--site", "site.toml", "--out", "groups.toml")
	s.run(0, "split", "press.toml", "--groups", "groups.toml",
		"--via", "mqtt://"+rig.StartMosquitto(t, rig.MosquittoOptions{}).Addr, "--out", "parts")
	var compose struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	s.must(yaml.Unmarshal([]byte(s.read("parts/compose.yaml")), &compose))
	var running []*process
	for _, service := range compose.Services {
		cmd := s.command(brume, "run", "parts/"+filepath.Base(service.Command[len(service.Command)-1]))
		for name, value := range service.Environment {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		running = append(running, s.launch(cmd))
	}
	for _, p := range running {
		p.exits(0)
	}
	if got := s.sortedLines("results.jsonl"); len(running) != 3 || len(got) != 2 ||
		!strings.Contains(got[0], `"one"`) || !strings.Contains(got[1], `"two"`) {
		t.Errorf("%d copies gave %q", len(running), got)
	}
}

func TestSplitAsDocumented(t *testing.T) {
	s := newSite(t)
	page, err := os.ReadFile(filepath.Join(root, "docs", "micro-workflows.md"))
	s.must(err)
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(page), 3)
	s.write("press.toml", blocks[0][1])
	s.run(0, strings.Fields(lines(blocks[1][1])[0])[1:]...).prints(lines(blocks[2][1])...)
}
