package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

const detectPipeline = `
[input.readings]
file = { paths = ["readings.jsonl"] }
key = "machine"
time = "ts"

[actor.edges]
from = ["readings"]
%s
params = { fields = ["door"] }

[output.print]
from = ["edges"]
stdout = {}
`

func reading(machine string, second int, door bool) string {
	return fmt.Sprintf(`{"machine":%q,"ts":%d,"door":%t}`+"\n", machine, 1700000000+second, door)
}

func TestStateCarriesOverToTheNextRun(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", fmt.Sprintf(detectPipeline, fmt.Sprintf("wasm = %q", module(t, "plugins/detect"))))
	first := reading("a", 0, false) + reading("b", 0, true) + reading("a", 1, true)
	s.write("readings.jsonl", first)
	p := s.run(0, "run", "--state", "kept", "p.toml").
		prints(`{"key":"a","time":"2023-11-14T22:13:21Z","changes":{"door":true}}`).
		says("3 records in, 1 out, 0 set aside")
	if log := lines(p.Stderr.String()); !strings.Contains(log[0], "state is in kept") {
		t.Errorf("the first log line is %q", log[0])
	}

	s.write("readings.jsonl", first+reading("a", 2, true)+reading("b", 2, false))
	s.run(0, "run", "--state", "kept", "p.toml").
		prints(`{"key":"b","time":"2023-11-14T22:13:22Z","changes":{"door":false}}`).
		says("2 records in")
}

func TestFilesAloneKeepStateInMemory(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", fmt.Sprintf(detectPipeline, `use = "detect"`))
	s.write("readings.jsonl", reading("a", 0, false)+"{broken\n"+reading("a", 1, true))
	for range 2 {
		s.run(3, "run", "p.toml").
			prints(`{"key":"a","time":"2023-11-14T22:13:21Z","changes":{"door":true}}`).
			says("state is in memory", `"payload":"{broken"`, "readings.jsonl line 2", "1 set aside")
	}
	if _, err := os.Stat(s.path("state")); !os.IsNotExist(err) {
		t.Errorf("a state folder was made: %v", err)
	}
}

func TestAllProblemsAreReportedTogether(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", `[input.readings]
file = { path = "readings.jsonl" }

[actor.edges]
from = ["readings"]
use = "detect"
params = { feilds = ["door"] }

[actor.delays]
from = ["edge"]
use = "corelate"

[output.print]
from = ["edges.late"]
stdout = {}
`)
	s.run(2, "check", "p.toml").says(
		`p.toml:2: input.readings`, `did you mean "paths"?`,
		`p.toml:7: actor.edges`, `did you mean "fields"?`,
		`p.toml:10: actor.delays`, `did you mean "edges"?`,
		`p.toml:11: actor.delays`, `did you mean "correlate"?`,
		`p.toml:14: output.print`, `has no port "late"`)
}

func TestWrongUsageExitsWith2(t *testing.T) {
	s := newSite(t)
	s.run(2, "run").says("PIPELINE is missing", "brume run --help")
	s.run(2, "rnu").says("unknown command")
	s.run(2, "run", "--stat", "x", "p.toml").says("unknown flag")
	s.run(2, "run", "absent.toml").says("absent.toml: cannot read")
}

func TestGraphNeedsNoVariables(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", fmt.Sprintf(detectPipeline, `wasm = "${NOT_SET}"`))
	for format, edge := range map[string]string{"mermaid": "-->", "dot": "->"} {
		if got := s.run(0, "graph", "--format", format, "p.toml").Stdout.String(); strings.Count(got, edge) != 2 {
			t.Errorf("%s has not two edges:\n%s", format, got)
		}
	}
}
