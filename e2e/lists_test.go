package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

const listsPipeline = `
[input.sensors]
mqtt = { urls = ["${MQTT}"], topics = ["in"] }
time = "t"
time_format = "unix"
max_delay = "0s"
watermark = "input"

[actor.sums]
from = ["sensors"]
use = "window"
params = { size = "10s", aggregates = { a = "sum(a)", c = "sum(c)" } }

[actor.edges]
from = ["sensors"]
use = "detect"
params = { fields = ["a", "c"] }

[output.print]
from = ["sums", "edges"]
stdout = {}
fields = ["a", "b", "c", "truncated", "changes"]
`

func TestListsAreEditedInMidWindowWithNoCommand(t *testing.T) {
	for _, kind := range []string{"linked", "modules"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := keptSite{newSite(t)}
			broker := s.mosquitto(rig.MosquittoOptions{})
			s.write("p.toml", listsPipeline)
			if kind == "modules" {
				s.edit(`use = "window"`, fmt.Sprintf("wasm = %q", module(t, "plugins/window")),
					`use = "detect"`, fmt.Sprintf("wasm = %q", module(t, "plugins/detect")))
			}
			p := broker.start("in", "run", "p.toml")
			broker.pub("in", []string{`{"t":1,"a":1,"b":10,"c":100}`, `{"t":2,"a":2,"b":10,"c":100}`})
			p.streams(`{"changes":{"a":2}}`)

			s.edit(`c = "sum(c)"`, `b = "sum(b)", c = "sum(c)"`, `["a", "c"]`, `["c", "b", "a"]`)
			s.must(p.Cmd.Process.Signal(syscall.SIGHUP))
			p.says("reloaded p.toml")
			broker.pub("in", []string{`{"t":3,"a":2,"b":10,"c":200}`})
			p.streams(`{"changes":{"a":2}}`, `{"changes":{"c":200}}`).stop()

			s.edit(`a = "sum(a)", `, "", `["c", "b", "a"]`, `["b", "c"]`)
			p = s.start("run", "p.toml")
			broker.pub("in", []string{`{"t":11,"b":10,"c":200}`, `{"t":12,"b":30,"c":200}`})
			first := []string{`{"b":null,"c":400,"truncated":["b"]}`, `{"changes":{"b":30}}`}
			p.streams(first...)
			broker.pub("in", []string{`{"t":21}`})
			p.streams(append(first, `{"b":40,"c":400}`)...).stop()
		})
	}
}

// positionalSite has the state that the first release stored, by position, with more readings to come.
func positionalSite(t *testing.T, edits ...string) keptSite {
	s := keptSite{newSite(t)}
	text, err := os.ReadFile(goldenPath("actors.toml"))
	s.must(err)
	s.write("p.toml", strings.Replace(string(text), `"delays"]`, `"delays", "edges"]`, 1))
	s.run(0, "state", "import", "p.toml", goldenPath("actors-v1.savepoint"))
	s.edit(edits...)
	s.readUpTo(80)
	return s
}

func (s keptSite) readUpTo(n int) {
	var text string
	for i := range n {
		text += fmt.Sprintf(`{"id":"k%d","t":%d,"v":%d,"x":%d,"y":%d}`+"\n", i%2, 100+i-i%3*2, i*5%7, i/7%2, i/5%2)
	}
	s.write("readings.jsonl", text)
}

func (s keptSite) finish() []string {
	return lines(s.run(0, "run", "--final", "p.toml").Stdout.String())
}

func TestStateStoredByPositionOpensWholeUnderAnEdit(t *testing.T) {
	t.Parallel()
	want := positionalSite(t).finish()
	// Each addition comes first, and none gives a result but the aggregate.
	additions := []string{
		`aggregates = { `, `aggregates = { added = "sum(x)", `,
		`["x", "y"]`, `["absent", "y", "x"]`,
		`pairs = [`, `pairs = [{ x = "x", y = "absent" }, `,
	}
	added := regexp.MustCompile(`"added":\w+,|,"truncated":\["added"\]`)
	bothChanged := regexp.MustCompile(`("y":\d),("x":\d)`)
	same := func(got []string) {
		t.Helper()
		if all := asLines(got); !strings.Contains(all, `"added":null`) ||
			!regexp.MustCompile(`"added":\d`).MatchString(all) {
			t.Errorf("the new aggregate is not null at first and a number later:\n%s", all)
		}
		sameLines(t, lines(bothChanged.ReplaceAllString(added.ReplaceAllString(asLines(got), ""), "$2,$1")), want)
	}
	same(positionalSite(t, additions...).finish())

	// A run that reads nothing leaves every key as it was, and the edit comes after that.
	s := positionalSite(t)
	s.readUpTo(40)
	s.run(0, "run", "p.toml").prints()
	s.edit(additions...)
	s.run(0, "run", "p.toml").prints()
	s.readUpTo(80)
	same(s.finish())
}

func TestStateStoredByPositionIsNeverReadUnderAWrongName(t *testing.T) {
	t.Parallel()
	replace := []string{`sum = "sum(v)"`, `sum = "sum(x)"`}
	sums := func(results []string) (all []string) {
		return regexp.MustCompile(`"n":\w+,"spread":[^,]+,"sum":\w+`).FindAllString(asLines(results), -1)
	}
	s := positionalSite(t, replace...)
	s.run(2, "run", "p.toml").says("start once with aggregates as it was")
	s.run(0, "state", "keep", "p.toml", "sliding")
	if got := sums(s.finish()); got[0] != `"n":null,"spread":null,"sum":null` ||
		strings.Contains(got[len(got)-1], `"sum":null`) {
		t.Errorf("with nothing known of the state, the results are %q", got)
	}

	s = positionalSite(t)
	s.readUpTo(40)
	s.run(0, "run", "p.toml")
	s.edit(replace...)
	s.readUpTo(80)
	if got := sums(s.finish()); !strings.HasSuffix(got[0], `"sum":null`) ||
		slices.ContainsFunc(got, func(r string) bool { return strings.HasPrefix(r, `"n":null`) }) {
		t.Errorf("after a start as it was, the results are %q", got)
	}
}

func TestASwapOutlastsAnEditOfParams(t *testing.T) {
	t.Parallel()
	s := newSteered(t, "")
	kept := keptSite{s.site}
	kept.edit(`wasm = "tally.wasm"`, "use = 'detect'\nparams = { fields = ['n'] }")
	wasm, err := os.ReadFile(module(t, "plugins/detect"))
	s.must(err)
	s.begin().broker.pub("in", []string{`{"machine":"m","n":1}`})
	s.swap(string(wasm))
	s.broker.pub("in", []string{`{"machine":"m","n":2}`})
	s.runs(string(wasm), "", 1)

	kept.edit(`['n'] }`, `['n'], deadband = 2 }`)
	s.order("reload")
	s.runs(string(wasm), "", 1)
	s.stop()
	kept.edit(`['n']`, `['note', 'n']`)
	s.begin().runs(string(wasm), "", 1)
	s.broker.pub("in", []string{`{"machine":"m","n":3}`, `{"machine":"m","n":4}`})
	s.until("two changes", func() bool { return len(lines(s.read("results.jsonl"))) == 2 })
	if got := lines(s.read("results.jsonl"))[1]; !strings.Contains(got, `"changes":{"n":4}`) {
		t.Errorf("the second change is %s", got)
	}
}
