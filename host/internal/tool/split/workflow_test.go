package split

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func (f folder) sample(name string) string {
	text, err := os.ReadFile("testdata/" + name)
	must.OK(f.t, err)
	f.write("workflow", string(text))
	return string(text)
}

func (f folder) expectPlan(want string) {
	f.t.Helper()
	var got bytes.Buffer
	if must.OK(f.t, json.Compact(&got, []byte(f.read("parts/plan.json")))); got.String() != `{"micro_workflows":[`+
		want+`]}` {
		f.t.Errorf("the plan is\n%s\nwant\n%s", &got, want)
	}
}

func TestEachFormatSplitsAsTheModelSays(t *testing.T) {
	for _, name := range []string{"diamond.xml", "diamond.json", "diamond-1.4.json"} {
		f := newFolder(t)
		f.sample(name)
		f.write("groups.toml", "[groups]\nouter = ['D', 'A', 'B']\ninner = ['C']")
		f.split(Options{Workflow: "workflow", Groups: "groups.toml"})
		f.expectPlan(`{"name":"outer","vertices":["A","B","D"],"edges":[["A","B"],["B","D"]],"consumer":["A","D"],` +
			`"producer":["A","D"]},` +
			`{"name":"inner","vertices":["C"],"edges":[],"consumer":["C"],"producer":["C"]}`)
		must.Contain(t, f.read("parts/plan.md"), "p0 ==> c1", "p1 ==> c0", "c0 --> v3", "v2 --> p1")

		r := f.split(Options{Workflow: "workflow", Auto: 2})
		must.Contain(t, strings.Join(r.Summary, "\n"), "part1: 2 of 4 vertices, 3.0 s",
			"2 of 4 edges, 30 of 16030 bytes")
	}
}

func TestAllThatIsWrongIsRefusedTogether(t *testing.T) {
	f := newFolder(t)
	dax := f.sample("diamond.xml")
	f.write("cyclic",
		strings.Replace(dax, "</adag>", `<child ref="A"><parent ref="D"/><parent ref="Z"/></child></adag>`, 1))
	f.write("groups.toml", "[groups]\none = ['A', 'B']\ntwo = [\n'B',\n'Q9', 7]\nthree = []")
	f.refuses(Options{Workflow: "cyclic", Groups: "groups.toml"},
		`cycle, "A" -> "B" -> "D" -> "A"`, `cyclic:24: "Z", a parent of "A", is no task`,
		`groups.toml:4: groups.two: "B" is in group one too`,
		`groups.toml:5: groups.two: "Q9" is no vertex`, "in quotes, not 7", "three: the group is empty",
		`"C", "D" are in no group`)
	if _, err := os.Stat(f.path("parts")); err == nil {
		t.Error("the folder was made")
	}
	f.refuses(Options{Workflow: "workflow"}, "add --groups FILE or --auto K")
	f.refuses(Options{Workflow: "workflow", Auto: 5}, "more groups than its 4 vertices")
	f.write("w.json", "// exported\n{}")
	f.refuses(Options{Workflow: "w.json", Auto: 1}, "w.json:1: not valid JSON")
	for text, want := range map[string]string{
		dax[:300]:          "not valid XML",
		"<html></html>":    "has <html> at the top",
		"\n":               "the file is empty",
		"<adag/>":          "no tasks",
		`{"tasks": []}`:    "not WfFormat",
		"{\n\"name\": 1 2": "bad:2: not valid JSON",
		`{"workflow": {"tasks": [{"name": "a"}, {"name": "a"}]}}`:  `two tasks have the id "a"`,
		`{"workflow": {"tasks": [{"name": "a", "parents": "b"}]}}`: "parents can't be a JSON string",
		`<adag><job id="a" runtime="1,5"/></adag>`:                 `runtime "1,5" is not a number`,
	} {
		f.write("bad", text)
		f.refuses(Options{Workflow: "bad", Auto: 1}, want)
	}
}

// synthetic is a chain through n tasks, each of which also feeds one further on, and the last.
func synthetic(n int) (dax, groups string) {
	var jobs strings.Builder
	var members [3][]byte
	for i := range n {
		fmt.Fprintf(&jobs, `<job id="t%d" name="step%d"/>`, i, i%5)
		if i > 0 {
			fmt.Fprintf(&jobs, `<child ref="t%d"><parent ref="t%d"/><parent ref="t%d"/></child>`, i, i-1, max(0, i-7))
		}
		members[i%3] = fmt.Appendf(members[i%3], "'t%d',", i)
	}
	fmt.Fprintf(&jobs, `<child ref="t%d">`, n-1)
	for i := range n - 1 {
		fmt.Fprintf(&jobs, `<parent ref="t%d"/>`, i)
	}
	return "<adag>" + jobs.String() + "</child></adag>", fmt.Sprintf("[groups]\na = [%s]\nb = [%s]\nc = [%s]",
		members[0], members[1], members[2])
}

func TestALargeGraphSplitsInLinearMemory(t *testing.T) {
	f := newFolder(t)
	perVertex := func(n int) float64 {
		dax, groups := synthetic(n)
		f.write("workflow", dax)
		f.write("groups.toml", groups)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := f.split(Options{Workflow: "workflow", Groups: "groups.toml"})
		runtime.ReadMemStats(&after)
		if b := r.MicroWorkflows[1]; len(b.Vertices) != (n+1)/3 || len(b.Consumer) != len(b.Vertices) ||
			len(b.Producer) != len(b.Vertices) {
			t.Errorf("group b has %d vertices, %d consumed and %d produced",
				len(b.Vertices), len(b.Consumer), len(b.Producer))
		}
		return float64(after.TotalAlloc-before.TotalAlloc) / float64(n)
	}
	small, large := perVertex(10_000), perVertex(100_000)
	if t.Logf("allocated %.0f and %.0f bytes a vertex", small, large); large > 1.5*small {
		t.Error("memory grows faster than the graph")
	}
	if page := f.read("parts/plan.md"); len(page) > 10_000 || !strings.Contains(page, "step4 x6667") {
		t.Errorf("the page has %d bytes:\n%.1000s", len(page), page)
	}
}

const diamondActors = `[input.in]
stdin = {}
[task."*"]
mapping = "root = this"
[task."ran*"]
mapping = "root.range = true"
[task.C]
use = "detect"
params = { fields = ["on"] }
[output.out]
stdout = {}
group = "part2"
`

func TestActorsMakeAWorkflowRunnable(t *testing.T) {
	f := newFolder(t)
	f.sample("diamond.xml")
	o := Options{Workflow: "workflow", Auto: 2, Actors: "actors.toml"}
	f.write("actors.toml", diamondActors)
	f.refuses(o, `actors.toml:5: task."ran*": this is the table of no task`)
	f.write("actors.toml", strings.Replace(diamondActors, `"*"`, "prepare", 1))
	f.refuses(o, `nothing here matches "analyse"`)
	good := strings.Replace(diamondActors, `"ran*"`, "range", 1)
	f.write("actors.toml", strings.Replace(good, "detect", "detekt", 1))
	f.refuses(o, `actors.toml:8: task.C.use: "detekt" is no standard actor`)

	f.write("actors.toml", good)
	f.split(o)
	must.Contain(t, f.read("parts/part1.toml"), "[input.in]", "[actor.A]\nfrom = [\"in\"]",
		"[actor.C]\nfrom = [\"A\"]\nuse = \"detect\"")
	must.Contain(t, f.read("parts/part2.toml"), "root.range = true", "[actor.D]\nfrom = [\"B\", \"C\"]",
		"[output.out]\nfrom = [\"D\"]")
}
