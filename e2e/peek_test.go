package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// printing writes a pipeline that prints the records of one input, named in.
func (s *site) printing(input string) {
	s.write("p.toml", "[input.in]\n"+input+"\n[output.out]\nfrom = [\"in\"]\nstdout = {}\n")
}

func TestPeekShowsRecordsAndRejects(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("a.csv", "ts,id,temp\n2024-05-01 08:30:00,a,21.5\nsoon,b,1\n2024-05-01 08:31:00,c,2\n")
	s.write("p.toml", `
[input.log]
file = { paths = ["a.csv"], follow = true }
key = "id"
time = "ts"
time_zone = "Europe/Berlin"

[actor.mine]
from = ["log"]
wasm = "unbuilt.wasm"

[output.cloud]
from = ["mine"]
kafka = { seed_brokers = ["${NOT_SET}"], topic = "t" }
`)
	before := s.files(".")
	s.run(0, "peek", "p.toml", "log", "-n", "1").prints(
		`a.csv line 2`,
		`  key     "a"`,
		`  time    2024-05-01T06:30:00Z (2024-05-01 08:30:00 +02:00)`,
		`  fields  {"ts":"2024-05-01 08:30:00","id":"a","temp":21.5}`,
		`  @path   "a.csv"`)
	must.Contain(t, s.run(3, "peek", "p.toml", "log").Stdout.String(),
		"a.csv line 3\n  reject  time", `"soon,b,1"`, "a.csv line 4")
	must.Equal(t, s.files("."), before)
	s.run(2, "peek", "p.toml", "logs").says(`did you mean "log"`)
}

func TestPeekLeavesAnMQTTSessionAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.printing(`mqtt = { urls = ["${MQTT}"], topics = ["$share/g/plant/{machine}"], client_id = "gateway" }
key = "machine"`)
	p := m.start("$share/g/plant/+", "run", "p.toml")
	s.run(1, "peek", "p.toml", "in", "--wait", "300ms").says("no record in 300ms")

	var want []string
	peekAt := func(from int) {
		before := strings.Count(m.Log(), " 0 plant/+\n")
		peek := s.start("peek", "p.toml", "in", "-n", "4", "--wait", "1m")
		peek.until("its subscription", func() bool { return strings.Count(m.Log(), " 0 plant/+\n") > before })
		var sent []string
		for n := from; n < from+4; n++ {
			sent, want = append(sent, fmt.Sprintf(`{"n":%d}`, n)), append(want, fmt.Sprintf(`"n":%d`, n))
		}
		m.pub("plant/a", sent)
		must.Contain(t, peek.exits(0).Stdout.String(), append([]string{`key     "a"`}, want[from:]...)...)
	}
	peekAt(0)
	p.printed(4)
	must.Contain(t, p.stop().neverSaid("WARN").Stdout.String(), want...)
	// The session of a stopped pipeline keeps what a peek has seen.
	peekAt(4)
	p = s.start("run", "p.toml")
	must.Equal(t, len(p.printed(4)), 4)
	must.Contain(t, p.stop().neverSaid("WARN").Stdout.String(), want[4:]...)
}

func TestPeekLeavesAKafkaGroupAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	s.printing(`kafka = { seed_brokers = ["${KAFKA}"], topics = ["${TOPIC}"], consumer_group = "plant" }`)
	produce := func(value string) { s.must(k.Produce(&kgo.Record{Topic: topic, Value: []byte(value)})) }
	produce(`{"n":1}`)
	must.Contain(t, s.run(0, "peek", "p.toml", "in", "-n", "1").Stdout.String(), "offset 0", `{"n":1}`)
	must.Equal(t, len(must.Get(kadm.NewClient(s.kafkaClient(k)).ListGroups(t.Context()))(t)), 0)

	p := s.start("run", "p.toml").streams(`{"n":1}`)
	produce(`{"n":2}`)
	must.Contain(t, s.run(0, "peek", "p.toml", "in", "-n", "2").Stdout.String(), `{"n":1}`, `{"n":2}`)
	produce(`{"n":3}`)
	p.streams(`{"n":1}`, `{"n":2}`, `{"n":3}`).stop().neverSaid("WARN")
}

func TestPeekSaysWhatItCannotRead(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.printing(fmt.Sprintf(`http_server = { address = %q }`, must.Get(rig.FreeAddr())(t)))
	p := s.start("run", "p.toml").says("listening")
	s.run(1, "peek", "p.toml", "in").says("cannot peek at an address that is in use")
	p.stop()

	s.printing(`channel = { url = "mqtt://${NOT_SET}", name = "edges" }`)
	s.run(2, "peek", "p.toml", "in", "--force").says("cannot peek at channel")

	s.printing(`subprocess = { name = "echo", args = ['{"n":1}'] }`)
	s.run(2, "peek", "p.toml", "in").says("cannot peek at subprocess", "--force")
	must.Contain(t, s.run(0, "peek", "p.toml", "in", "--force").Stdout.String(), `{"n":1}`)
}
