package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// keptPipeline has a position, state, a dead letter and, while "uplink" is a plain file, a backlog.
const keptPipeline = `
[input.readings]
file = { paths = ["readings.jsonl"] }
key = "machine"
time = "ts"

[actor.edges]
from = ["readings"]
use = "detect"
params = { fields = ["door"] }

[output.print]
from = ["edges"]
stdout = {}
fields = ["key"]

[output.cloud]
from = ["edges"]
file = { path = "uplink/out.jsonl" }
fields = ["key"]
`

// keptDir needs quoting in a shell.
const keptDir = "kept state"

const keyA, keyB = `{"key":"a"}`, `{"key":"b"}`

// A keptSite has run keptPipeline once, with both doors now open. Its next run reads that b's has closed.
type keptSite struct{ *site }

func newKeptSite(t *testing.T) keptSite {
	s := keptSite{newSite(t)}
	s.write("p.toml", keptPipeline)
	s.write("uplink", "")
	first := "{broken\u009b\n" + reading("b", 0, true) + reading("a", 0, false) + reading("a", 1, true)
	s.write("readings.jsonl", first)
	s.start("run", "--state", keptDir, "p.toml").streams(keyA).stop()
	s.must(os.Remove(s.path("uplink")))
	s.write("readings.jsonl", first+reading("b", 2, false))
	return s
}

func (s keptSite) state(status int, verb string, args ...string) *process {
	s.t.Helper()
	return s.run(status, append([]string{"state", verb, "--state", keptDir, "p.toml"}, args...)...)
}

func (s keptSite) resume(status int) *process {
	s.t.Helper()
	return s.run(status, "run", "--state", keptDir, "p.toml")
}

func (s keptSite) edit(oldAndNew ...string) {
	s.write("p.toml", strings.NewReplacer(oldAndNew...).Replace(s.read("p.toml")))
}

// obey has a shell run the command that a refusal prints for a verb.
func (s keptSite) obey(refusal *process, verb, newName string) {
	s.t.Helper()
	printed := regexp.MustCompile("`(brume state " + verb + " [^`]*)`").FindStringSubmatch(refusal.Stderr.String())
	if printed == nil {
		refusal.fatalf("it does not offer to %s", verb)
	}
	cmd := s.command(rig.Need(s.t, "sh"), "-c", strings.Replace(printed[1], "NEW_NAME", newName, 1))
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(brume))
	s.launch(cmd).exits(0)
}

func TestEditsAreRefusedUntilTheUserDecides(t *testing.T) {
	t.Parallel()
	const actor = "[actor.edges]\nfrom = [\"readings\"]\nuse = \"detect\"\nparams = { fields = [\"door\"] }"
	rename, remove := []string{"edges", "doors"}, []string{actor, "", `"edges"`, `"readings"`, `["key"]`, `["machine"]`}
	rekey := []string{`use = "detect"`, "use = \"detect\"\nkey = \"@path\""}
	sameKeys := []string{`key = "machine"`, `key = "unit"`}
	for _, c := range []struct {
		name        string
		edit        []string
		why         string
		verb, to    string
		prints, out []string
	}{
		{"actor renamed", rename, "actor.edges has state", "rename", "doors", []string{keyB}, []string{keyA, keyB}},
		{"actor renamed and dropped", rename, "actor.edges has state", "drop", "", nil, []string{keyA}},
		{"actor removed", remove, "no longer in the pipeline", "drop", "", []string{`{"machine":"b"}`},
			[]string{`{}`, `{"machine":"b"}`}},
		{"key changed and dropped", rekey, "its key has changed from [machine] to [@path]",
			"drop", "", nil, []string{keyA}},
		{"key changed and kept", sameKeys, "its key has changed from [machine] to [unit]", "keep", "",
			[]string{keyB}, []string{keyA, keyB}},
		{"output renamed", []string{"cloud", "sky"}, "output.cloud has a backlog",
			"rename", "sky", []string{keyB}, []string{keyA, keyB}},
		{"output renamed and dropped", []string{"cloud", "sky"}, "output.cloud has a backlog", "drop",
			"", []string{keyB}, []string{keyB}},
		{"input renamed", []string{
			"input.readings", "input.raw", `"readings"`, `"raw"`,
		}, "input.readings has a position", "rename", "raw", []string{keyB}, []string{keyA, keyB}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newKeptSite(t)
			s.write("readings.jsonl",
				strings.Replace(s.read("readings.jsonl"), `"ts":1700000002`, `"unit":"b","ts":1700000002`, 1))
			s.edit(c.edit...)
			before := s.state(0, "export", "-").Stdout.String()
			refusal := s.resume(2).says(c.why).prints()
			if s.state(0, "export", "-").Stdout.String() != before {
				t.Error("the refused run changed the store")
			}
			s.obey(refusal, c.verb, c.to)
			s.resume(0).says("1 record in").prints(c.prints...)
			sameLines(t, lines(s.read("uplink/out.jsonl")), c.out)
		})
	}
}

func TestHeldRecordsAreNotStranded(t *testing.T) {
	s := keptSite{newSite(t)}
	s.write("p.toml", keptPipeline)
	s.write("readings.jsonl", reading("a", 0, false)+reading("a", 1, true))
	s.edit(`use = "detect"`, "use = \"detect\"\norder = \"time\"")
	s.resume(0).prints()
	s.edit(`order = "time"`, `order = "arrival"`)
	s.resume(2).says(`only order = "time" releases`)
	s.edit(`order = "arrival"`, `order = "time"`)
	s.run(0, "run", "--final", "--state", keptDir, "p.toml").prints(keyA)
}

func TestChangingBackAndKeepingOnlyOnce(t *testing.T) {
	s := newKeptSite(t)
	s.edit(`key = "machine"`, `key = "unit"`)
	s.resume(2).says("change it back")
	s.edit(`key = "unit"`, `key = "machine"`)
	s.resume(0).prints(keyB)

	s.state(0, "keep", "edges")
	s.resume(0)
	s.edit(`key = "machine"`, `key = "unit"`)
	s.resume(2).says("its key has changed")
}

func TestAParamThatShapesStateIsKeptOnlyUnderItsOwnName(t *testing.T) {
	s := keptSite{newSite(t)}
	s.write("a.jsonl", `{"side":"a"}`+"\n")
	s.write("b.jsonl", "")
	s.write("p.toml", `
input.a.file.paths = ["a.jsonl"]
input.b.file.paths = ["b.jsonl"]
actor.pairs = { from = ["a", "b"], use = "join", params = { left = "a", right = "b", within = "1h" } }
output.print = { from = ["pairs"], stdout = {}, fields = ["left"] }
`)
	s.resume(0)
	s.edit(`left = "a", right = "b"`, `left = "b", right = "a"`)
	s.state(0, "keep", "pairs")
	s.resume(2).says("wrong names of left and right").neverSaid("state keep")

	s.edit(`left = "b", right = "a"`, `left = "a", right = "b"`)
	s.resume(0)
	s.edit(`"1h"`, `"2h"`)
	s.obey(s.resume(2).says("the param within"), "keep", "")
	s.write("b.jsonl", `{"side":"b"}`+"\n")
	s.resume(0).prints(`{"left":{"side":"a"}}`)
	s.edit(`"2h"`, `"3h"`)
	s.obey(s.resume(2), "drop", "")
	s.write("b.jsonl", strings.Repeat(`{"side":"b"}`+"\n", 2))
	s.resume(0).says("1 record in").prints()
}

// files returns the text of each file in a folder.
func (s *site) files(dir string) map[string]string {
	files := map[string]string{}
	for _, entry := range must.Get(os.ReadDir(s.path(dir)))(s.t) {
		files[entry.Name()] = s.read(dir + "/" + entry.Name())
	}
	return files
}

// tableWith returns the name of a store's largest table that has a text.
func (s *site) tableWith(store, text string) (name string) {
	s.t.Helper()
	files := s.files(store)
	for other, file := range files {
		if strings.HasSuffix(other, ".table") && strings.Contains(file, text) && len(file) > len(files[name]) {
			name = other
		}
	}
	if name == "" {
		s.t.Fatalf("no table has %q", text)
	}
	return name
}

func TestADamagedStoreIsRefusedAndLeftAlone(t *testing.T) {
	s := newKeptSite(t)
	s.state(0, "export", "p.savepoint")
	const store = keptDir + "/p/state.db"
	good := s.files(store)
	// Each harms the table that has the dead letter.
	name := s.tableWith(store, "{broken")
	for how, bad := range map[string]string{
		"emptied":     "",
		"cut":         good[name][:len(good[name])/2],
		"overwritten": strings.Repeat("junk", len(good[name])/4),
		"one byte":    strings.ReplaceAll(good[name], "{broken", "{brokem"),
	} {
		s.write(store+"/"+name, bad)
		damaged := s.files(store)
		for _, p := range []*process{
			s.resume(1), s.state(1, "verify"), s.state(1, "export", "p.savepoint"), s.state(1, "import", "p.savepoint"),
		} {
			p.says("state.db is damaged", "import a savepoint").prints()
		}
		if !maps.Equal(s.files(store), damaged) {
			t.Fatalf("the store was changed after it was %s", how)
		}
	}
	s.must(os.Rename(s.path(store), s.path("damaged.db")))
	s.state(0, "import", "p.savepoint")
	s.write(store+"/manifest", s.read(store + "/manifest")[:10])
	s.state(1, "verify")
	s.state(0, "import", "--replace", "p.savepoint")
	s.resume(0).prints(keyB)
}

func TestASecondProcessIsRefusedAtOnce(t *testing.T) {
	s := newKeptSite(t)
	s.state(0, "export", "p.savepoint")
	s.write("uplink", "")
	first := s.start("run", "--state", keptDir, "p.toml").streams(keyB)
	s.resume(1).says("in use by another Brume")
	for _, args := range [][]string{{"show"}, {"dead"}, {"replay"}, {"verify"}, {"export", "x"},
		{"import", "--replace", "p.savepoint"},
		{"drop", "edges"}, {"rename", "edges", "doors"}, {"keep", "edges"}} {
		s.state(1, args[0], args[1:]...).says("in use by another Brume; stop the pipeline first")
	}
	first.stop()
	s.state(0, "verify").says(": ok")
}

func TestStateShows(t *testing.T) {
	s := newKeptSite(t)
	s.edit(`use = "detect"`, `wasm = "${NOT_SET}/absent.wasm"`)
	table := s.run(0, "state", "--state", keptDir, "p.toml").Stdout.String()
	for _, row := range []string{
		`readings +input +- +- +- +- +1 +\d+ B +2023-11-14T22:13:21Z`, `edges +actor +2 +- +- +- +- `,
		`cloud +output +- +- +- +1 +- `, `print +output +- +- +- +- +- `,
	} {
		if !regexp.MustCompile(row).MatchString(table) {
			t.Errorf("no row matches %s:\n%s", row, table)
		}
	}
	var summary struct {
		FileSize int `json:"file_size"`
		Nodes    []struct{ Keys, Backlog int }
	}
	s.must(json.Unmarshal([]byte(s.state(0, "show", "--json").Stdout.String()), &summary))
	size := 0
	for _, file := range s.files(keptDir + "/p/state.db") {
		size += len(file)
	}
	if fmt.Sprint(summary.Nodes) != "[{0 0} {2 0} {0 1} {0 0}]" || summary.FileSize != size {
		t.Errorf("--json gives %+v", summary)
	}
	s.state(0, "show", "edges").prints("a", "b")
	s.state(0, "show", "--json", "edges").prints(keyA, keyB)
	line := s.state(0, "show", "--json", "edges", "a").Stdout.String()
	var compact bytes.Buffer
	s.must(json.Compact(&compact, []byte(s.state(0, "show", "edges", "a").Stdout.String())))
	if compact.String()+"\n" != line || !strings.Contains(line, `["Kbf1IQ==",true]`) {
		t.Errorf("key a is %s, and indented %s", line, compact.String())
	}
	dead := s.state(0, "dead").Stdout.String()
	if !regexp.MustCompile(`^\{"number":1,"failed_at":"20.*Z","node":"readings",.*"payload":"\{broken\\u009b"\}\n$`).
		MatchString(dead) {
		t.Errorf("the dead letters are %q", dead)
	}
}

func TestStateRefusesWhatDoesNotFit(t *testing.T) {
	s := newKeptSite(t)
	before := s.state(0, "export", "-").Stdout.String()
	for command, why := range map[string]string{
		"show edgs":           `did you mean "edges"?`,
		"show edges c":        `no state for the key "c"`,
		"show cloud":          "has no keys",
		"dead --node reading": `did you mean "readings"?`,
		"dead --discard 1 2":  "no dead letter 2",
		"replay readings":     "use --node",
		"drop edgs":           "has no node",
		"keep cloud":          "only an actor's state",
		"rename print cloud":  "cloud has data in the store already",
		"rename edges print":  "the pipeline's print is an output",
		"rename edges a.b":    "not a valid name",
		"rename gone doors":   "has no node",
		"import --as twin x":  "choose from restore",
		"import absent":       "no such file",
	} {
		args := strings.Fields(command)
		s.state(2, args[0], args[1:]...).says(why)
	}
	s.state(1, "export", "p.toml").says("is not a savepoint")
	if s.state(0, "export", "-").Stdout.String() != before {
		t.Error("the store has changed")
	}

	s.run(1, "state", "drop", "p.toml", "edges").says("there is no store in", "--state")
	if _, err := os.Stat(s.path("state")); !os.IsNotExist(err) {
		t.Errorf("a state folder was made: %v", err)
	}
	s.write("p.toml", keptPipeline+"[state]\ndir = \"${NOT_SET}\"\n")
	s.run(2, "state", "p.toml").says("NOT_SET")
	s.state(0, "show")
}

func TestStateReplaysRowsRejectsAndRefusals(t *testing.T) {
	s := keptSite{newSite(t)}
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	s.write("p.toml", fmt.Sprintf(`
[input.rows]
file = { paths = ["rows.csv"] }
time = "day"

[actor.check]
from = ["rows"]
mapping = 'root.n = if this.n == 2 { throw("no twos") } else { this.n }'

[actor.pad]
from = ["check"]
mapping = 'root = if this.n == 3 { {"n": 3, "pad": "x".repeat(3000)} } else { this }'

[output.cloud]
from = ["pad"]
kafka = { seed_brokers = [%q], topic = %q, max_message_bytes = "2KiB" }
`, k.Addrs[0], topic))
	s.write("rows.csv",
		"day;n\n01/02/2024;1\n2024-02-02T00:00:00Z;2\n2024-02-03T00:00:00Z;3\nnever;4\n2024-02-05T00:00:00Z;5\n")
	s.resume(3).says("4 set aside")
	s.must(os.Remove(s.path("rows.csv")))
	s.state(3, "replay").says("4 replayed, 4 failed again")

	s.edit(`time = "day"`, "time = \"day\"\ntime_format = \"%d/%m/%Y\"", "this.n == 2", "this.n == 9", "2KiB", "1MiB")
	s.state(3, "replay", "--node", "rows").says("2 replayed, 1 failed again")
	s.state(0, "replay", "--node", "check").says("1 replayed, 0 failed again")
	var refused struct{ Number json.Number }
	s.must(json.Unmarshal([]byte(s.state(0, "dead", "--node", "cloud").Stdout.String()), &refused))
	s.state(0, "replay", refused.Number.String()).says("1 replayed, 0 failed again")
	sameLines(t, s.committedValues(k, topic),
		[]string{`{"n":5}`, `{"n":1}`, `{"n":2}`, `{"n":3,"pad":"` + strings.Repeat("x", 3000) + `"}`})

	s.edit("input.rows", "input.lines", `"rows"`, `"lines"`)
	s.state(0, "replay").says("1 left, of nodes that are not in the pipeline", "none to replay")
	s.state(0, "dead", "--discard").says("1 discarded")
	s.state(0, "dead").prints()
}

func (s *site) committedValues(k *rig.Kafka, topic string) (values []string) {
	records, err := k.Committed(topic)
	s.must(err)
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return values
}

func TestAStopSaysThatWindowsInMemoryEnd(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", `
[state]
store = "memory"
[input.plant]
simulator = {}
[actor.daily]
from = "plant"
use = "window"
params = { size = "24h", aggregates = { last = "max(index)" } }
[output.print]
from = ["plant", "daily"]
stdout = {}
`)
	p := s.start("run", "p.toml")
	p.printed(1)
	p.stop().says("open windows and timers in daily end with this run").neverSaid("stay open")
}
