package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

// copyFolder makes one folder of the site a copy of another.
func (s *site) copyFolder(from, to string) {
	s.t.Helper()
	s.must(os.RemoveAll(s.path(to)))
	s.must(os.CopyFS(s.path(to), os.DirFS(s.path(from))))
}

// everyReceiver has an output of each kind that leaves out repeats, all fed by the node "in".
const everyReceiver = `
[output.cloud]
from = ["in"]
kafka = { seed_brokers = ["${KAFKA}"], topic = "${TOPIC}" }
[output.file]
from = ["in"]
file = { path = "${FOLDER}/out.jsonl" }
[output.over-mqtt]
from = ["in"]
channel = { url = "${MQTT}", name = "c" }
[output.over-kafka]
from = ["in"]
channel = { url = "kafka://${KAFKA}", name = "${TOPIC}" }
[output.print]
from = ["in"]
stdout = {}
id_field = "id"
`

// receiveChannels starts the other side of everyReceiver's channels, which writes mqtt.jsonl and kafka.jsonl.
func (s *site) receiveChannels() *process {
	s.write("cloud.toml", `
[input.mqtt]
channel = { url = "${MQTT}", name = "c" }
[input.kafka]
channel = { url = "kafka://${KAFKA}", name = "${TOPIC}" }
`+toFile("mqtt")+toFile("kafka"))
	return s.start("run", "cloud.toml")
}

func TestAnOlderCopyOfTheStateDropsNoNewRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	s.setenv("FOLDER", ".")
	cloud := s.receiveChannels()
	s.write("p.toml", "[input.in]\nstdin = {}\n"+everyReceiver)
	s.write("not-a-folder", "")

	// Every payload is the same, like those of a part counter.
	var all, printed []string
	run := func(records int, uplink bool) {
		t.Helper()
		more, site := slices.Repeat([]string{`{"n":1}`}, records), *s
		if site.stdin, all = asLines(more), append(all, more...); uplink {
			printed = append(printed, lines(site.run(0, "run", "--state", "kept", "p.toml").Stdout.String())...)
			return
		}
		down := rig.StartProxy(t, m.Addr)
		down.Refuse()
		site.env = append(slices.Clone(s.env), "KAFKA="+down.Addr, "MQTT=mqtt://"+down.Addr, "FOLDER=not-a-folder")
		p := site.start("run", "--state", "kept", "p.toml")
		printed = append(printed, p.printed(records)...)
		p.stop()
	}
	run(100, true)
	run(20, false) // The copy has a backlog, which the original goes on to deliver.
	s.copyFolder("kept", "copy")
	run(100, true)
	s.copyFolder("copy", "kept")
	run(150, false) // It overtakes the receivers before it meets them.
	run(10, true)
	s.copyFolder("copy", "kept")
	run(30, true) // It stays behind them.
	run(5, true)

	ids := len(slices.Compact(slices.Sorted(slices.Values(printed))))
	got := fmt.Sprint("ids ", ids, ", Kafka ", len(s.committedValues(k, topic)),
		", file ", len(lines(s.read("out.jsonl"))))
	// A file does not say which run wrote a line, so it gets the copy's backlog again each time.
	if want := fmt.Sprintf("ids %[1]d, Kafka %[1]d, file %d", len(all), len(all)+2*20); got != want {
		t.Errorf("got %s; want %s", got, want)
	}
	// A last record shows that the channels have brought all that they will.
	s.stdin = asLines([]string{`{"n":2}`})
	s.run(0, "run", "--state", "kept", "p.toml").neverSaid("WARN")
	for _, file := range []string{"mqtt.jsonl", "kafka.jsonl"} {
		if t.Failed() {
			break
		}
		cloud.until("the last record in "+file, func() bool { return strings.Contains(s.read(file), `{"n":2}`) })
		if got := len(lines(s.read(file))) - 1; got != len(all) {
			t.Errorf("%s has %d records, want %d", file, got, len(all))
		}
	}
	cloud.says("older copy")
}

func TestClonesOfOneStateRunSideBySide(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	s.setenv("FOLDER", "a")
	cloud := s.receiveChannels()
	s.write("p.toml", "[input.in]\nmqtt = { urls = [\"${MQTT}\"], topics = [\"plant\"] }\n"+everyReceiver)
	var want []string
	publish := func(from, to, gateways int) {
		more := series(`{"n":%d}`, from, to)
		m.pub("plant", more)
		want = slices.Sorted(slices.Values(append(want, slices.Repeat(more, gateways)...)))
	}
	arrives := func() {
		t.Helper()
		_, err := k.Await(topic, len(want))
		s.must(err)
		sameLines(t, slices.Sorted(slices.Values(s.committedValues(k, topic))), want)
		for _, file := range []string{"mqtt.jsonl", "kafka.jsonl"} {
			cloud.until("every record in "+file, func() bool { return len(lines(s.read(file))) >= len(want) })
			sameLines(t, slices.Sorted(slices.Values(lines(s.read(file)))), want)
		}
	}
	image := m.start("plant", "run", "--state", "a", "p.toml")
	publish(1, 10, 1)
	arrives()
	image.stop()
	s.copyFolder("a", "b")

	start := func(folder string) *process {
		s.setenv("FOLDER", folder)
		return s.start("run", "--state", folder, "p.toml")
	}
	a, b := start("a"), start("b")
	a.until("a second session with a subscription", func() bool {
		clients := map[string]bool{}
		for _, line := range lines(m.Log()) {
			if words := strings.Fields(line); strings.HasSuffix(line, " 1 plant") {
				clients[words[len(words)-3]] = true
			}
		}
		return len(clients) == 2
	})
	publish(11, 60, 2)
	arrives()
	a.stop()
	b.stop()

	// Each comes back to a session of its own.
	publish(61, 70, 2)
	a, b = start("a"), start("b")
	arrives()
	a.stop().neverSaid("another copy")
	b.stop().neverSaid("another copy")
}

func TestClonedHostsShareThePartitions(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, rig.KafkaOptions{Own: true})
	f.host("a").runs(2).stop()
	f.copyFolder("a", "b")
	a := f.host("a").runs(2)
	b := f.host("b")
	a.says("joining as a new host")
	a.runs(1)
	b.runs(1)
	a.stop()
	f.host("a").runs(1).stop()
	b.stop().neverSaid("joining as a new host")
}

func TestACloneInAConsumerGroupIsNotThrownOutInTurn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	s.write("p.toml", `
[input.in]
kafka = { seed_brokers = ["${KAFKA}"], topics = ["${TOPIC}"], consumer_group = "${TOPIC}" }
[output.print]
from = ["in"]
stdout = {}
`)
	s.kcat(k, asLines(numbers(1, 1)), "-P", "-t", topic)
	s.start("run", "--state", "a", "p.toml").streams(numbers(1, 1)...).stop()
	s.copyFolder("a", "b")
	s.kcat(k, asLines(numbers(2, 2)), "-P", "-t", topic)
	a := s.start("run", "--state", "a", "p.toml").streams(numbers(2, 2)...)
	b := s.start("run", "--state", "b", "p.toml")
	a.exits(1).says("a copy of this state has taken over")
	s.run(1, "run", "--state", "a", "p.toml").says("is in use by")
	b.streams(numbers(2, 2)...).stop()
}
