package split

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"gopkg.in/yaml.v3"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/must"
)

const press = `name = "press"
[input.sensors]
file = { paths = ["data/*.jsonl", "${MORE:-more.csv}", "/srv/a.csv"] }
key = "machine"
group = "site"
[actor.edges]
from = ["sensors"]
use = "detect"
params = { fields = ["on"] }
group = "site"
[actor.counts]
from = ["edges"]
use = "window"
params = { size = "1m", aggregates = { n = "count()" } }
group = "cloud"
[output.post]
from = ["counts", "sensors.errors"]
http_client = { url = "${URL}", headers = { Authorization = "Bearer ${TOKEN}" } }
group = "cloud"
`

func (f folder) load(name string, env map[string]string) *pipeline.Pipeline {
	f.t.Helper()
	p, problems := wiring.Connectors().Parser(func(name string) (string, bool) {
		return env[name], env[name] != "" || name == "URL" || name == "TOKEN"
	}).Load(f.path(name))
	must.OK(f.t, problems.Err())
	return p
}

func TestPartsKeepVariablesAndPaths(t *testing.T) {
	t.Setenv("TOKEN", "hunter2")
	f := newFolder(t)
	f.write("press.toml", "# was: hunter2\n"+press)
	r := f.split(Options{Workflow: "press.toml", Via: Broker{"kafka://k:9092"}})
	for name, content := range r.Files {
		if strings.Contains(string(content), "hunter2") {
			t.Errorf("%s has the secret", name)
		}
	}
	must.Contain(t, f.read("parts/cloud.toml"), `name = "press-cloud"`, "Bearer ${TOKEN}",
		"${BRUME_VIA:-kafka://k:9092}")
	must.Contain(t, f.read("parts/site.toml"), `["../data/*.jsonl", "${MORE:-../more.csv}", "/srv/a.csv"]`)
	must.Contain(t, f.read("parts/compose.yaml"), `"./../data:/brume/data"`, `".:/brume/parts:ro"`, `"TOKEN":`)
	site, cloud := f.load("parts/site.toml", nil), f.load("parts/cloud.toml", nil)
	if !site.State.Final || cloud.State.Final || site.Outputs[0].WatermarkEvery == 0 ||
		site.Outputs[1].WatermarkEvery != 0 || r.Warnings != nil {
		t.Errorf("warnings %q for\n%s\n%s", r.Warnings, f.read("parts/site.toml"), f.read("parts/cloud.toml"))
	}

	f.write("press.toml", press+"[state]\ndir = 'state'")
	if f.split(Options{Workflow: "press.toml"}); f.load("parts/site.toml", nil).State.Final ||
		f.load("parts/cloud.toml", nil).State.Dir != f.path("state") {
		t.Errorf("with state on disk:\n%s", f.read("parts/site.toml"))
	}
}

func TestWhatCannotBeSplitIsRefused(t *testing.T) {
	f := newFolder(t)
	for _, c := range [][3]string{
		{"${TOKEN}", "hunter2",
			"press.toml:18: output.post.http_client.headers.Authorization: this secret would be copied"},
		{`["edges"]`, `["${FROM}"]`, "can't come from a variable"},
		{"group = \"site\"\n[actor.edges]", "[actor.edges]", "press.toml:2: input.sensors: it is in no group"},
		{`from = ["sensors"]`, `from = ["sensors", "counts"]`, "closes the cycle"},
		{"\"cloud\"\n[output", "\"Cloud\"\n[output", "groups Cloud and cloud would share a file"},
		{"[output.post]", "[actor.idle]\nfrom = ['edges']\nmapping = 'root = 1'\ngroup = 'idle'\n[output.post]",
			"group idle has no output"},
	} {
		f.write("press.toml", strings.Replace(press, c[0], c[1], 1))
		f.refuses(Options{Workflow: "press.toml"}, c[2])
	}
	for _, url := range []string{
		"mqtt://me:hunter2@host:1883", "ws://host/?token=hunter2", "http://hunter2", "mqtt://hunter2}",
	} {
		if _, err := ParseBroker(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

const copies = `[groups]
site = ["sensors", "edges"]
cloud = ["counts", "post"]
[[copy]]
name = "berlin"
group = "site"
streams = ["line1", "line2"]
[[copy]]
name = "lyon"
group = "site"
feeds = { cloud = "cloud" }
`

func TestEachCopyIsAService(t *testing.T) {
	f := newFolder(t)
	f.write("press.toml", press)
	f.write("groups.toml", copies)
	o := Options{Workflow: "press.toml", Groups: "groups.toml"}
	must.Contain(t, strings.Join(f.split(o).Warnings, "\n"), "actor.counts keeps state", `order = "time"`)
	var compose struct {
		Services map[string]struct{ Environment map[string]string }
	}
	must.OK(t, yaml.Unmarshal([]byte(f.read("parts/compose.yaml")), &compose))
	lyon := f.load("parts/site.toml", compose.Services["lyon"].Environment)
	cloud := f.load("parts/cloud.toml", compose.Services["cloud"].Environment)
	out, in := lyon.Outputs[0].Component.Options, cloud.Inputs[0].Component.Options
	if lyon.Name != "press-lyon" || out["name"] != in["name"] || out["sender"] != "lyon" ||
		in["senders"] != "berlin,lyon" ||
		compose.Services["berlin"].Environment[streamsVariable] != "line1,line2" {
		t.Errorf("%s sends to %v, and the cloud reads %v", lyon.Name, out, in)
	}
	if _, problems := wiring.Connectors().Parser(noVariables).Load(f.path("parts/site.toml")); problems == nil {
		t.Error("a copy can run without its name")
	}

	f.write("groups.toml", strings.Replace(copies, `cloud = "cloud"`, `cloud = "berlin", moon = "x"`, 1))
	f.refuses(o, "groups.toml:8: copy.1: lyon sends to group cloud", `feeds names "moon"`)
	f.write("groups.toml", strings.NewReplacer("lyon", "berlin", "streams", "stream").Replace(copies))
	f.refuses(o, `two copies are named "berlin"`, `did you mean "streams"`)
}

func TestACopyDoesNotWaitForAGroupThatNeverFeedsIt(t *testing.T) {
	f := newFolder(t)
	f.write("p.toml", "input.a.stdin = {}\ninput.b.simulator = {}\noutput.out = { from = ['a', 'b'], stdout = {} }")
	const groups = `groups = { a = ["a"], b = ["b"], out = ["out"] }
copy = [{ name = "a1", group = "a", feeds = { out = "x" } }, { name = "b1", group = "b", feeds = { out = "y" } },
  { name = "x", group = "out" }, { name = "y", group = "out" }]`
	f.write("groups.toml", groups)
	o := Options{Workflow: "p.toml", Groups: "groups.toml"}
	if f.split(o); len(f.load("parts/out.y.toml", nil).Inputs) != 1 ||
		f.load("parts/out.y.toml", nil).Inputs[0].Name != "b" {
		t.Error(f.read("parts/out.y.toml"))
	}
	f.write("groups.toml", strings.Replace(groups, `out = "y"`, `out = "x"`, 1))
	f.refuses(o, "no copy feeds y")
}

func TestOnlyItsOwnFilesAreReplaced(t *testing.T) {
	f, o := newFolder(t), Options{Workflow: "press.toml"}
	f.write("press.toml", press)
	f.write("parts/compose.yaml", "mine")
	if f.refuses(o, "compose.yaml: brume split would overwrite"); f.read("parts/compose.yaml") != "mine" ||
		f.read("parts/plan.json") != "" {
		t.Error("the folder has changed")
	}
	must.OK(t, os.Rename(f.path("parts/compose.yaml"), f.path("parts/mine.yaml")))
	ledger, err := os.ReadFile("testdata/ledger-v1")
	must.OK(t, err)
	f.write("parts/"+ledgerName, string(ledger))
	f.write("parts/old.toml", "old\n")
	f.split(o)
	f.write("parts/site.toml", "edited")
	f.refuses(o, "site.toml: brume split would overwrite")
	f.split(Options{Workflow: "press.toml", Auto: 2})
	for name, stays := range map[string]bool{
		"old.toml": false, "cloud.toml": false, "site.toml": true, "mine.yaml": true, "part2.toml": true,
	} {
		if _, err := os.Stat(f.path("parts/" + name)); errors.Is(err, os.ErrNotExist) == stays {
			t.Errorf("%s: stays should be %v", name, stays)
		}
	}
	f.refuses(Options{Workflow: "parts/part1.toml", Auto: 1}, "part1.toml: brume split would overwrite")
}

func TestValuesAreWrittenBackAsTheyWere(t *testing.T) {
	text := `name = "x"
[actor.a]
mapping = '''
root = "a\tb" # it's
	'''
odd = ["q\"'\\", "\u0000\u007f\r\n", "''", "é\u2028", "", 1e300, -0.5, 3.0, inf, 9223372036854775807, true, [], {}]
ends = "two\nlines'"
when = [1979-05-27T07:32:00+02:00, 1979-05-27T07:32:00, 1979-05-27, 07:32:00.5]
"a.b" = { "" = 1, "c d" = { long = "` + strings.Repeat("x", lineWidth) + `" } }
`
	doc, err := pipeline.ParseDocument("x", []byte(text))
	must.OK(t, err)
	written, again := appendDocument(nil, ordered(doc, nil, doc.Root).(table)), map[string]any{}
	if must.OK(t, toml.Unmarshal(written, &again)); !reflect.DeepEqual(again, doc.Root) {
		t.Errorf("wrote\n%s", written)
	}
}
