package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// shows checks that standard output has each of the texts.
func (p *process) shows(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.Stdout.String(), text) {
			p.fatalf("printed\n%.4000s\nwithout %q", p.Stdout.String(), text)
		}
	}
	return p
}

func TestEveryShippedPipelinePassesItsCases(t *testing.T) {
	args := []string{"test", "--build"}
	for _, file := range filesIn(t, ".toml", "pipelines", "examples") {
		// A pipeline of a program that embeds Brume needs what that program links in.
		program, _ := os.ReadFile(filepath.Join(filepath.Dir(file.path), "main.go"))
		if wholePipeline.MatchString(file.text) && !strings.Contains(string(program), `brume/host"`) {
			args = append(args, file.path)
		}
	}
	if len(args) < 5 {
		t.Fatalf("found only %v", args)
	}
	before := untracked("pipelines", "examples")
	s := newSite(t)
	p := s.start(args...)
	if status, err := p.Wait(); status != 0 || err != nil {
		p.fatalf("exit status %d (%v)\n%s", status, err, p.Stdout.String())
	}
	if after := untracked("pipelines", "examples"); after != before {
		t.Errorf("git now sees\n%s", after)
	}
}

const valvePipeline = `
[input.sensors]
mqtt = { urls = ["${BROKER}"], topics = ["sensors"] }

[actor.edges]
from = ["sensors"]
use = "detect"
params = { fields = ["valve"] }

[output.log]
from = ["edges"]
fields = ["changes"]
file = { path = "log.jsonl" }
`

func TestTestCommand(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", valvePipeline)
	s.run(2, "test", "p.toml").says("p.test.toml: there are no cases", "[[case]]", "--update")

	s.write("p.test.toml", "[[case]]\nname = 'opens'\nsned = [{ valve = 0 }]\n")
	s.run(2, "test", "p.toml").says(`p.test.toml:3: sned: unknown key; did you mean "send"?`)

	s.write("p.test.toml", `[[case]]
name = "opens"
send = [{ valve = 0 }, { valve = 1 }]
expect.log = [{ changes = { valve = 2 } }]

[[case]]
name = "stays shut"
send = [{ valve = 0 }, { valve = 0 }]
`)
	s.run(1, "test", "p.toml").prints(
		"FAIL p.test.toml: opens",
		"p.test.toml:4: output log: expected 1 (-), got 1 (+)",
		`  - {"changes":{"valve":2}}`,
		`  + {"changes":{"valve":1}}`,
		"      changes.valve is 1, not 2",
		"ok   p.test.toml: stays shut",
		"1 passed, 1 failed")
	s.run(0, "test", "p.toml", "--run", "shut").shows("1 passed, 0 failed")
	s.run(2, "test", "p.toml", "--run", "opnes").says(`did you mean "opens"?`)
	s.run(0, "test", "p.toml", "--update").shows("1 passed, 0 failed, 1 updated")
	s.run(0, "test", "p.toml", "p.test.toml").shows("2 passed, 0 failed")
	if left, _ := filepath.Glob(s.path("*")); len(left) != 2 {
		t.Errorf("testing left %v", left)
	}
}

func TestDropInPlugins(t *testing.T) {
	s := newSite(t)
	s.copy(module(t, "plugins/detect"), "first/watch.wasm")
	s.write("second/watch.wasm", "no module")
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(s.read("first/watch.wasm"))))
	pinned := func(sum string) {
		s.write("p.toml", "[input.in]\nstdin = {}\n[actor.a]\nfrom = ['in']\nuse = 'watch'\nsha256 = '"+sum+
			"'\nparams = { fields = ['v'] }\n"+
			"[output.out]\nfrom = ['a']\nfields = ['changes']\nstdout = {}\n")
	}
	pinned(digest)
	s.stdin = "{\"v\":1}\n{\"v\":2}\n"
	s.run(2, "run", "p.toml").says(`p.toml:5: actor.a.use: "watch" is no standard actor and is in no plugins folder`)
	s.run(0, "run", "--plugins", "first", "p.toml").prints(`{"changes":{"v":2}}`)

	s.setenv("BRUME_PLUGINS", "absent:second")
	s.run(2, "run", "p.toml").says("p.toml:6: actor.a.sha256:", "second/watch.wasm is not the module that sha256 pins")
	s.run(0, "list").shows("watch        Cannot be used: second/watch.wasm", "detect ", "mqtt ", "http_server")
	s.run(0, "check", "--plugins", "first", "p.toml")

	s.setenv("BRUME_PLUGINS", "first:second")
	s.run(0, "run", "p.toml").prints(`{"changes":{"v":2}}`)
	s.run(0, "list", "watch").shows("(first/watch.wasm)", "fields (list; required)")
	s.run(0, "inspect", "watch").shows("sha256        " + digest)
	pinned(strings.Repeat("0", 64))
	s.run(2, "run", "p.toml").says("its digest is " + digest).prints()
}

type inspection struct {
	Size   int
	Fields []string
	Params []struct{ Name string }
}

func (s *site) inspect(args ...string) (found inspection) {
	s.t.Helper()
	s.must(json.Unmarshal([]byte(s.run(0, append([]string{"inspect", "--json"}, args...)...).Stdout.String()), &found))
	return found
}

func TestInspect(t *testing.T) {
	s := newSite(t)
	s.copy(module(t, "plugins/detect"), "d.wasm")
	s.run(0, "inspect", "d.wasm").shows("name          detect", "ABI           1", "deadband (float; default 0)",
		"fields: is required")
	s.run(2, "inspect", "detect", "--param", "feilds=a").shows(`did you mean "fields"?`)
	s.run(2, "inspect", "detect", "--param", "fields=[a]").says("not valid TOML")
	s.run(2, "inspect", "detcet").says(`did you mean "detect"?`)
	s.run(0, "inspect", "join", "--from", "a,b", "--param", "left=a", "--param", "right=b", "--param", "within=1s")

	const steering = `fields=["a\u001b[2J\u009b", "é😀"]`
	if found := s.inspect("d.wasm", "--param", steering); found.Size != len(s.read("d.wasm")) ||
		!slices.Equal(found.Fields, []string{"a\x1b[2J\u009b", "é😀"}) {
		t.Errorf("got %+v", found)
	}
	for _, form := range []string{"--json=false", "--json"} {
		if out := s.run(0, "inspect", "d.wasm", "--param", steering, form).
			Stdout.String(); strings.ContainsAny(out, "\x1b\u009b") {
			t.Errorf("%s steers the terminal: %q", form, out)
		}
	}
}

func TestList(t *testing.T) {
	s := newSite(t)
	s.run(0, "list", "kafka").shows("Input kafka:", "Output kafka:", "seed_brokers (list of text; required)")
	s.run(0, "list", "input").shows(`max_ahead (duration; default "24h")`)
	s.run(2, "list", "kafak").says(`did you mean "kafka"?`)
	s.run(0, "new", "oven")
	if schema := s.run(0, "list", "--schema").Stdout.String(); !json.Valid([]byte(schema)) ||
		schema != s.read("oven/pipeline.schema.json") {
		t.Error("a new project's schema is not the one that list prints")
	}
	if !strings.HasPrefix(s.read("oven/oven.toml"), "#:schema ./pipeline.schema.json\n") {
		t.Error("a new pipeline does not name its schema")
	}
}

// untracked lists the files below some folders of the checkout that git would offer to add.
func untracked(folders ...string) string {
	// An archive has no git.
	out, _ := exec.Command("git",
		append([]string{"-C", root, "ls-files", "--others", "--exclude-standard"}, folders...)...).Output()
	return string(out)
}
