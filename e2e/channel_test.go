package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

// A cut is a site with a broker, which pipelines find as ${VIA}. Each channel's name starts with ${RUN}.
type cut struct {
	*site
	// mqtt is nil if the broker is Kafka.
	mqtt *rig.Mosquitto
}

func eachBroker(t *testing.T, test func(cut)) {
	for _, broker := range []string{"mqtt", "kafka"} {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			c := cut{site: newSite(t)}
			if c.setenv("RUN", rig.UniqueName("run")); broker == "mqtt" {
				c.mqtt = rig.StartMosquitto(t, rig.MosquittoOptions{})
				c.setenv("VIA", "mqtt://"+c.mqtt.Addr)
			} else {
				c.setenv("VIA", "kafka://"+rig.StartKafka(t, rig.KafkaOptions{}).Seeds())
			}
			test(c)
		})
	}
}

// part starts name.toml with its state on disk.
func (c cut) part(name string) *process {
	return c.start("run", "--final", "--state", name+".state", name+".toml")
}

// sameAsWhole runs a pipeline in one piece, and compares the files that its outputs wrote with those of the parts.
func (c cut) sameAsWhole(pipeline string, files ...string) {
	c.t.Helper()
	c.write("whole.toml", strings.ReplaceAll(pipeline, `path = "`, `path = "whole-`))
	c.setenv("SPEED", "0")
	c.part("whole").exits(0)
	for _, file := range files {
		got, want := lines(c.read(file)), lines(c.read("whole-"+file))
		if sameLines(c.t, got, want); len(want) < 10 {
			c.t.Fatalf("%s has only %d lines", file, len(want))
		}
	}
}

func sendTo(node, options string) string {
	return fmt.Sprintf("[output.%[1]s-out]\nfrom = [%[1]q]\nchannel.url = \"${VIA}\"\n"+
		"channel.name = \"${RUN}.%[1]s\"\n%s\n", node, options)
}

func receiveFrom(node, options string) string {
	return fmt.Sprintf("[input.%[1]s]\nchannel.url = \"${VIA}\"\nchannel.name = \"${RUN}.%[1]s\"\n%s\n", node, options)
}

func toFile(node string) string {
	return fmt.Sprintf("[output.%[1]s-file]\nfrom = [%[1]q]\nfile = { path = \"%[1]s.jsonl\" }\n", node)
}

// sums is a window, in which a lost or repeated record shows.
func sums(node, from, size, field string) string {
	return fmt.Sprintf("[actor.%s]\nfrom = [%q]\nuse = \"window\"\n"+
		"params = { size = %q, aggregates = { total = \"sum(%s)\" } }\n", node, from, size, field)
}

// machine makes about a third as many results in fine as it has readings, with two keys.
func machine(readings int) string {
	return fmt.Sprintf("[input.machine]\nsimulator = { count = %d, speed = \"${SPEED:-0}\" }\nkey = \"bm05\"\n"+
		"time = \"ts\"\n", readings) +
		sums("fine", "machine", "30ms", "mf01")
}

var coarse = sums("coarse", "fine", "1s", "total") + toFile("fine") + toFile("coarse")

func TestAChannelOutlivesKillsOfEachPart(t *testing.T) {
	eachBroker(t, func(c cut) {
		const readings = 30000
		c.setenv("SPEED", "100")
		// Over MQTT the small backlog keeps the sender from finishing while the receiver is down.
		c.write("site.toml", machine(readings)+sendTo("fine", `max_backlog = "64KiB"`))
		c.write("cloud.toml", receiveFrom("fine", "")+coarse)
		site, cloud := c.part("site"), c.part("cloud")
		defer func() {
			if c.t.Failed() {
				c.t.Log("the site said:\n" + site.Stderr.String())
			}
		}()
		for round := range 9 {
			cloud.until("more results", func() bool {
				return strings.Count(c.read("fine.jsonl"), "\n") >= (round+1)*readings/40
			})
			switch {
			case round%3 == 0:
				site.Kill()
				site = c.part("site")
			case round%3 == 1 || c.mqtt == nil:
				cloud.Kill()
				cloud = c.part("cloud")
			default:
				c.mqtt.Kill()
				c.must(c.mqtt.Start())
			}
		}
		site.exits(0)
		cloud.exits(0).neverSaid("oldest record", "anew")
		c.sameAsWhole(machine(readings)+coarse, "fine.jsonl", "coarse.jsonl")
	})
}

func TestEitherSideFirstAndAResetSender(t *testing.T) {
	eachBroker(t, func(c cut) {
		c.write("site.toml", machine(1500)+sendTo("fine", ""))
		c.write("cloud.toml", receiveFrom("fine", "")+toFile("fine"))
		cloud := c.part("cloud")
		if c.mqtt != nil {
			cloud.says("connected")
		}
		c.part("site").exits(0)
		cloud.exits(0)
		c.sameAsWhole(machine(1500)+toFile("fine"), "fine.jsonl")
		once := lines(c.read("fine.jsonl"))

		c.part("cloud").exits(0).says("0 records in")

		// This time the sender is first, with fresh state.
		site := c.start("run", "--final", "--state", "fresh", "site.toml")
		if c.mqtt != nil {
			site.says("connected")
		} else {
			site.exits(0)
		}
		c.part("cloud").exits(0).says("begun anew")
		site.exits(0)
		sameLines(c.t, lines(c.read("fine.jsonl")), slices.Concat(once, once))
	})
}

func TestTwoSendersFeedOneWindow(t *testing.T) {
	eachBroker(t, func(c cut) {
		input := func(node, file string) string {
			return fmt.Sprintf("[input.%s]\nfile = { paths = [%q] }\ntime = \"ts\"\n", node, file)
		}
		for name, seconds := range map[string]int{"berlin": 300, "paris": 900} {
			c.write(name+".jsonl", asLines(series(`{"n":1,"ts":%d}`, 1700000000, 1700000000+seconds)))
			c.write(name+".toml", input("both", name+".jsonl")+sendTo("both", fmt.Sprintf("channel.sender = %q", name)))
		}
		totals := sums("totals", "both", "10s", "n") + toFile("totals")
		c.setenv("SENDERS", "berlin, paris")
		c.write("cloud.toml", receiveFrom("both", `channel.senders = "${SENDERS}"`)+totals)
		// One has ended before the other starts, whose records must not be late for that.
		cloud := c.part("cloud")
		c.part("paris").exits(0)
		c.part("berlin").exits(0)
		cloud.exits(0)
		whole := input("berlin", "berlin.jsonl") + input("paris", "paris.jsonl") + strings.Replace(totals,
			`"both"`, `"berlin", "paris"`, 1)
		c.sameAsWhole(whole, "totals.jsonl")
	})
}

func TestPartsThatFeedEachOtherWithTinyBacklogs(t *testing.T) {
	eachBroker(t, func(c cut) {
		const readings, tiny = 20000, `max_backlog = "1KiB"`
		middle := sums("middle", "fine", "60ms", "total")
		last := sums("last", "middle", "600ms", "total") + toFile("last")
		c.write("site.toml", machine(readings)+sendTo("fine", tiny)+receiveFrom("middle", "")+last)
		c.write("cloud.toml", receiveFrom("fine", "")+middle+sendTo("middle", tiny))
		site, cloud := c.part("site"), c.part("cloud")
		site.exits(0)
		cloud.exits(0)
		c.sameAsWhole(machine(readings)+middle+last, "last.jsonl")
	})
}

func TestARecordTooLargeForTheBrokerIsSetAside(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{Config: []string{"max_packet_size 2000"}})
	s.setenv("VIA", m.URL())
	s.setenv("RUN", "run")
	c := cut{site: s}
	small := series(`{"n":%d}`, 1, 400)
	s.write("in.jsonl", asLines(slices.Insert(slices.Clone(small), 200, `{"n":"`+strings.Repeat("x", 3000)+`"}`)))
	s.write("site.toml", "[input.raw]\nfile = { paths = [\"in.jsonl\"] }\n"+sendTo("raw", ""))
	s.write("cloud.toml", receiveFrom("raw", "")+toFile("raw"))
	watcher := m.sub("brume/run.raw")
	site, cloud := c.part("site"), c.part("cloud")
	site.exits(3).says("takes at most 2000 bytes", "401 out", "1 set aside")
	cloud.exits(0).neverSaid("WARN")
	sameLines(t, lines(s.read("raw.jsonl")), small)
	watcher.until("a readable payload", func() bool { return strings.Contains(watcher.Stdout.String(), `| {"n":400}`) })
}

func TestAChannelCannotBeNested(t *testing.T) {
	s := newSite(t)
	const channel = `{ channel = { url = "mqtt://localhost", name = "c" } }`
	s.write("p.toml",
		"[input.in]\nbroker.inputs = ["+channel+"]\n[output.out]\nfrom = [\"in\"]\nfallback = ["+channel+"]\n")
	s.run(2, "check", "p.toml").says("make it an input of its own", "make it an output of its own")
}
