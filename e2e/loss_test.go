package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

func TestAFloodOfDeadLettersIsKeptByDefault(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("p.toml",
		"input.in.file.paths = ['in.jsonl']\noutput.print = { from = ['in'], stdout = {} }\nstate.store = 'local'")
	s.write("in.jsonl", "{}\n"+strings.Repeat(strings.Repeat("x", 10_000)+"\n", 8000))
	s.run(3, "run", "p.toml").says("8,000 set aside").neverSaid("lost", "dropped")
	if shown := s.run(0, "state", "--json", "p.toml").Stdout.String(); !strings.Contains(shown, `"dead_letters":8000`) {
		t.Errorf("the store has %s", shown)
	}
}

func TestADeviceThatFloodsLosesItsOwnDeadLetters(t *testing.T) {
	t.Parallel()
	s := newSteered(t, "")
	s.write("p.toml", `
input.sensors.mqtt = { urls = ["${MQTT}"], topics = ["in", "plant/+"] }
output.print = { from = ["sensors"], stdout = {} }
state.max_dead_letters = "20KiB"
`)
	s.begin().until("the second subscription", func() bool { return strings.Contains(s.broker.Log(), " 1 plant/+\n") })
	s.broker.pub("plant/oven", []string{"{rare"})
	s.broker.pub("plant/press", lines(strings.Repeat("{"+strings.Repeat("x", 200)+"\n", 500)))
	s.broker.pub("in", []string{"{}"})
	s.streams("{}").says("losing records", "plant/press")
	if _, metrics := s.try("GET", "/metrics", ""); !strings.Contains(metrics,
		`brume_pipeline_dead_letters_dropped_total{pipeline="p"} 4`) {
		t.Errorf("the metrics do not count some 400 letters as dropped:\n%s", metrics)
	}
	s.order("reload") // The loss is not forgotten with the version that had it.
	s.must(s.Cmd.Process.Signal(syscall.SIGTERM))
	s.exits(3).says("records lost")
	if dead := s.run(0, "state", "dead", "p.toml").Stdout.String(); !strings.Contains(dead, "{rare") {
		t.Errorf("the rare letter is gone:\n%.1000s", dead)
	}
	s.run(0, "state", "dead", "--discard", "p.toml")
	s.run(0, "state", "verify", "p.toml")
}

func TestARunThatCutAResultSaysSo(t *testing.T) {
	t.Parallel()
	for actor, params := range map[string]string{
		"window":    `{ size = "1d", aggregates = { all = "collect(n)" } }`,
		"pattern":   `{ within = "1d", steps = [{ name = "a" }, { name = "b", where = "n < 0" }] }`,
		"correlate": `{ pairs = [{ x = "n", y = "n" }] }`,
	} {
		s := newSite(t)
		s.write("p.toml", fmt.Sprintf(`
input.in = { file.paths = ["in.jsonl"], time = "n", time_format = "unix" }
actor.cut = { from = ["in"], use = %q, params = %s }
output.print = { from = ["cut"], stdout = {} }
`, actor, params))
		for records, status := range map[int]int{200: 0, 1100: 3} {
			var text string
			for n := range records {
				text += fmt.Sprintf(`{"n":%d,"changes":{"n":%[1]d}}`+"\n", n+1)
			}
			s.write("in.jsonl", text)
			if p := s.run(status, "run", "p.toml"); status != 0 {
				p.says("results are cut short or missed at a limit", "results cut short or missed at an actor's limit")
			}
		}
	}
}

func TestARunThatDroppedItsOldestRecordsSaysSo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	broker := s.mosquitto(rig.MosquittoOptions{})
	s.write("uplink", "")
	s.write("p.toml", `
input.sensors.mqtt = { urls = ["${MQTT}"], topics = ["in"] }
output.cloud = { from = ["sensors"], file.path = "uplink/out.jsonl", max_backlog = "1KiB", when_full = "drop_oldest" }
`)
	p := broker.start("in", "run", "p.toml")
	broker.pub("in", numbers(1, 500))
	p.says("dropping the oldest records")
	s.must(p.Cmd.Process.Signal(syscall.SIGTERM))
	p.exits(3).says("dropped at max_backlog", "records lost")
}

func TestARunThatLeftRecordsInMemorySaysSo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("uplink", "")
	s.write("p.toml", "input.in.stdin = {}\noutput.cloud = { from = ['in'], file.path = 'uplink/out.jsonl' }\n"+
		"output.print = { from = ['in'], stdout = {} }")
	s.stdin = "{}\n"
	p := s.start("run", "p.toml").streams("{}").says("cannot deliver")
	s.must(p.Cmd.Process.Signal(syscall.SIGTERM))
	p.exits(3).says("1 record lost")
}
