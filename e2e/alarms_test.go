package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestAnAlarmKeepsItsDelayAndItsStateThroughKills(t *testing.T) {
	s := newSite(t)
	broker := s.mosquitto(rig.MosquittoOptions{})
	s.write("ovens.toml", `
input.ovens = { mqtt = { urls = ["${MQTT}"], topics = ["ovens"] }, key = "id", time = "t", idle_after = "1h" }
actor.hot = { from = ["ovens"], use = "alarm", params = { field = "temp", high = 80, on_delay = "30s" } }
output.alarms = { from = ["hot"], file = { path = "alarms.jsonl" } }
`)
	reading := func(second, temp int) string {
		return fmt.Sprintf(`{"id":"a","t":"2024-05-01T08:%02d:%02dZ","temp":%d}`, second/60, second%60, temp)
	}
	p := broker.start("ovens", "run", "ovens.toml")
	for _, readings := range [][]string{
		{reading(3, 90), reading(0, 91)}, {reading(31, 93), reading(29, 92)}, {reading(50, 94), reading(70, 60)},
	} {
		broker.pub("ovens", readings)
		p.Kill()
		p = s.start("run", "ovens.toml")
	}
	broker.pub("ovens", []string{reading(80, 61)})
	const want = `{"key":"a","time":"2024-05-01T08:00:30Z","state":"high","value":92}
{"key":"a","time":"2024-05-01T08:01:10Z","state":"normal","value":60}
`
	p.until("both changes", func() bool { return strings.Count(s.read("alarms.jsonl"), "\n") >= 2 })
	if p.stop(); s.read("alarms.jsonl") != want {
		t.Errorf("got\n%swant\n%s", s.read("alarms.jsonl"), want)
	}
	s.run(0, "state", "ovens.toml", "hot", "a").shows(`"state":"normal"`, `"since":"2024-05-01T08:01:10Z"`)
}

// The devices' times are made up, so that the results do not depend on how fast the test runs.
func TestSilenceDoesNotCountWhileBrumeIsStopped(t *testing.T) {
	s := newSite(t)
	broker := s.mosquitto(rig.MosquittoOptions{})
	s.write("tanks.toml", `
actor.quiet = { from = ["tanks"], use = "silence", params = { after = "1s" } }
output.seen = { from = ["tanks"], file = { path = "seen.jsonl" } }
output.alarms = { from = ["quiet"], file = { path = "alarms.jsonl" } }

[input.tanks]
mqtt = { urls = ["${MQTT}"], topics = ["tanks"] }
key = "id"
time = "t"
max_delay = "0s"
idle_after = "1h"
`)
	send := func(p *process, clock string) {
		broker.pub("tanks", []string{`{"id":"a","t":"2024-05-01T` + clock + `Z"}`})
		p.until("the reading", func() bool { return strings.Contains(s.read("seen.jsonl"), clock) })
	}
	p := broker.start("tanks", "run", "tanks.toml")
	send(p, "08:00:00")
	p.Kill()
	time.Sleep(time.Second) // This is the outage, which accounts for at least 1 s of the gap that follows.
	p = s.start("run", "tanks.toml")
	send(p, "08:00:01.9")
	send(p, "09:00:00")
	p.until("the real silence", func() bool { return strings.Contains(s.read("alarms.jsonl"), "09:00:00") })
	for _, alarm := range lines(s.read("alarms.jsonl")) {
		if !strings.Contains(alarm, `"last_seen":"2024-05-01T08:00:01.9Z"`) {
			t.Errorf("the outage is blamed on the device: %s", alarm)
		}
	}
}

func TestExpectedKeysInAFileCountFromItsEarliestRow(t *testing.T) {
	s := newSite(t)
	s.write("tanks.csv", "id,t\nb,2024-05-01 08:07\nb,2024-05-01 08:10\n7,2024-05-01 08:05\n7,2024-05-01 08:00\n")
	s.write("tanks.toml", `
input.tanks = { file = { paths = ["tanks.csv"] }, key = "id", time = "t" }
actor.quiet = { from = ["tanks"], use = "silence", params = { after = "5m", expect = [7, "b", "c"] } }
output.alarms = { from = ["quiet"], stdout = {} }
`)
	s.run(0, "run", "tanks.toml").prints(
		`{"key":"b","time":"2024-05-01T08:05:00Z","state":"silent","last_seen":null}`,
		`{"key":"c","time":"2024-05-01T08:05:00Z","state":"silent","last_seen":null}`,
		`{"key":"b","time":"2024-05-01T08:07:00Z","state":"reporting","last_seen":null}`,
		`{"key":"7","time":"2024-05-01T08:10:00Z","state":"silent","last_seen":"2024-05-01T08:05:00Z"}`)
}

// The golden savepoint has a running delay, a silent key, merged tags and more waiting readings than fit in one value.
func TestGoldenRulesCarryOn(t *testing.T) {
	var rows []string
	for i := range 90 {
		key := "a"
		if i%80 == 0 {
			key = "b"
		}
		rows = append(rows, fmt.Sprintf(`{"id":%q,"t":%d,"tag":"t%d","value":%d}`, key, 1714550400+i, i%23, i%50))
	}
	finish := func(begin func(*site)) []string {
		s := newSite(t)
		s.write("rules.toml", string(must.Read(t, goldenPath("rules.toml"))))
		s.write("in.jsonl", asLines(rows[:60]))
		begin(s)
		s.write("in.jsonl", asLines(rows))
		return lines(s.run(0, "run", "--final", "rules.toml").says("30 records in").Stdout.String())
	}
	want := finish(func(s *site) {
		if s.run(0, "run", "rules.toml"); *newGolden != "" {
			s.run(0, "state", "export", "rules.toml", goldenPath("rules-"+*newGolden+".savepoint"))
		}
	})
	must.Contain(t, asLines(want), `"state":"high"`, `"state":"reporting"`, `"t22":`, `"heartbeat":true`)
	paths, _ := filepath.Glob(goldenPath("rules-*.savepoint"))
	if len(paths) == 0 {
		t.Fatal("there are no golden files")
	}
	for _, path := range paths {
		sameLines(t, finish(func(s *site) { s.run(0, "state", "import", "rules.toml", path) }), want)
	}
}
