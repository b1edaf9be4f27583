package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const planned = `
[input.sensors]
mqtt = { urls = ["${PLAN_BROKER}"], topics = ["plant"] }
key = "machine"

[actor.edges]
from = ["sensors"]
use = "detect"
params = { fields = ["on"] }

[output.print]
from = ["edges"]
file = { path = "results.jsonl" }
`

// TestPlanAsDocumented runs the page's site file, and expects the page's report and groups file.
func TestPlanAsDocumented(t *testing.T) {
	s := newSite(t)
	page, err := os.ReadFile(filepath.Join(root, "docs", "plan.md"))
	s.must(err)
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(page), 4)
	s.write("press.toml", planned)
	s.write("plants.toml", blocks[1][1])
	s.run(0, strings.Fields(blocks[0][1])[1:]...).prints(lines(blocks[2][1])...)
	if got := s.read("groups.toml"); got != blocks[3][1] {
		t.Errorf("the groups file is\n%s", got)
	}

	s.write("plants.toml", strings.Replace(blocks[1][1], "256kbit/s", "100bit/s", 1))
	s.run(1, "plan", "press.toml", "--site", "plants.toml", "--out", "none.toml").says("none.toml was not written")
	s.run(2, "plan", "press.toml", "--site", "plants.toml", "--out", "plants.toml").says("would overwrite")
}

func TestPlanMeasuresASample(t *testing.T) {
	s := newSite(t)
	s.write("press.toml", planned)
	s.write("delays.json", `{"data": {"north": {"south": 40}}}`)
	s.write("site.toml", `cloud = "south"
node = { north = {}, south = {} }
delays = { file = "delays.json", round_trip = true }
stream.line = { origin = "north", rate = 100, size = 30 }
`)
	s.run(2, "plan", "press.toml", "--site", "site.toml").says("actor.edges.cost: is not known",
		"actor.edges.selectivity: is not known")

	sample := "machine,on\n"
	for i := range 1000 { // Nine changes.
		sample += fmt.Sprintf("m1,%d\n", i/100%2)
	}
	s.write("day[1].csv", sample)
	p := s.run(0, "plan", "press.toml", "--site", "site.toml", "--sample", "sensors=day[1].csv", "--json")
	for _, want := range []string{
		`"status": "optimal"`, `"selectivity": 0.009`, `"sampled_records": 1000`, `"summed_delay_ms": 0.18`,
	} {
		if !strings.Contains(p.Stdout.String(), want) {
			t.Errorf("want %s in\n%s", want, p.Stdout.String())
		}
	}
	if _, err := os.Stat(s.path("results.jsonl")); !os.IsNotExist(err) {
		t.Errorf("the output was opened: %v", err)
	}
	s.write("bad.jsonl", "{not json}\n")
	s.run(1, "plan", "press.toml", "--site", "site.toml", "--sample", "sensors=bad.jsonl").
		says("no record that the input accepts")
	s.run(2, "plan", "press.toml", "--site", "site.toml", "--sample", "sensor=bad.jsonl").
		says(`did you mean "sensors"?`)
}
