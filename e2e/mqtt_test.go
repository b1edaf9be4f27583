package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

// printTopic is a pipeline that prints what a filter brings.
func printTopic(filter, mqttOptions string) string {
	return fmt.Sprintf(`
[input.sensors.mqtt]
urls = ["${MQTT}"]
topics = [%q]
%s

[output.print]
from = ["sensors"]
stdout = {}
`, filter, mqttOptions)
}

func numbers(first, last int) []string { return series(`{"n":%d}`, first, last) }

func TestKilledWhileTheOutputIsBlocked(t *testing.T) {
	// With room the messages wait in the outbox. Without, most are still the broker's.
	for _, backlog := range []string{"1MiB", "1KiB"} {
		t.Run(backlog, func(t *testing.T) {
			s := newSite(t)
			m := s.mosquitto(rig.MosquittoOptions{})
			uplink := rig.StartProxy(t, m.Addr)
			uplink.Refuse()
			s.write("p.toml", printTopic("in", "receive_maximum = 10")+fmt.Sprintf(`
[input.sensors]
dedupe = "n"

[output.cloud]
from = ["sensors"]
mqtt = { urls = ["tcp://%s"], topic = "out" }
max_backlog = %q
`, uplink.Addr, backlog))
			cloud := m.sub("out")
			p := m.start("in", "run", "p.toml")
			m.pub("in", numbers(1, 100))
			if backlog == "1MiB" {
				p.printed(100)
			} else {
				p.says("max_backlog")
			}
			p.Kill()
			cloud.prints()

			uplink.Resume()
			p = s.start("run", "p.toml")
			cloud.streams(numbers(1, 100)...)
			p.stop()
		})
	}
}

func TestTheSubscriptionFollowsRestartsAndEdits(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", printTopic("old", ""))
	p := m.start("old", "run", "p.toml")
	m.Stop()
	s.must(m.Start())
	p.until("a new subscription", func() bool { return strings.Contains(m.Log(), " 1 old\n") })
	m.pub("old", numbers(1, 1))
	p.streams(numbers(1, 1)...).stop()

	m.pub("old", numbers(2, 2))
	s.write("p.toml", printTopic("new", ""))
	p = m.start("new", "run", "p.toml")
	m.pub("old", numbers(3, 3))
	m.pub("new", numbers(4, 4))
	p.streams(numbers(4, 4)...).stop().says(" 0 set aside")
}

func TestRetainedMessageAndThreeRestarts(t *testing.T) {
	for retained, first := range map[string][]string{"once": {`{"retained":true}`}, "skip": nil} {
		t.Run(retained, func(t *testing.T) {
			s := newSite(t)
			m := s.mosquitto(rig.MosquittoOptions{})
			m.pub("plant/setpoint", []string{`{"retained":true}`}, "-r")
			s.write("p.toml", printTopic("plant/#", fmt.Sprintf("retained = %q", retained)))
			for run := range 4 {
				p := m.start("plant/#", "run", "p.toml")
				m.pub("plant/live", numbers(run, run)) // It comes behind whatever is retained.
				p.streams(append(first, numbers(run, run)...)...).stop()
				first = nil
			}
		})
	}
}

func TestMessagesQueueWhileBrumeIsDown(t *testing.T) {
	for _, version := range []string{"5", "3.1.1"} {
		t.Run(version, func(t *testing.T) {
			s := newSite(t)
			m := s.mosquitto(rig.MosquittoOptions{})
			s.write("p.toml", printTopic("in", fmt.Sprintf("protocol_version = %q", version)))
			m.start("in", "run", "p.toml").Kill()
			m.pub("in", numbers(1, 500))
			s.start("run", "p.toml").streams(numbers(1, 500)...).stop()
		})
	}
}

func TestTwentyInFlightAndAnActorThatSeldomEmits(t *testing.T) {
	s := unrulySite(t)
	m := s.mosquitto(rig.MosquittoOptions{Config: []string{"max_inflight_messages 20"}})
	s.write("p.toml", `
[input.sensors]
mqtt = { urls = ["${MQTT}"], topics = ["in"], protocol_version = "3.1.1" }
time = "ts"
max_delay = "0s"

[actor.guest]
from = ["sensors"]
wasm = "unruly.wasm"
params = { minutely = true }

[output.print]
from = ["guest"]
stdout = {}
`)
	p := m.start("in", "run", "p.toml")
	m.pub("in", append(series(`{"ts":1700000040.%04d}`, 0, 9999), `{"ts":1700000100}`))
	p.streams(`{"key":"","count":10000}`).stop()
}

func TestTwoHostsShareASubscription(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", printTopic("$share/g/t", ""))
	a := m.start("$share/g/t", "run", "--state", "a", "p.toml")
	b := m.start("$share/g/t", "run", "--state", "b", "p.toml")
	want := series(`{"n":"%03d"}`, 1, 200)
	m.pub("t", want)
	a.until("every message", func() bool { return len(a.printed(0))+len(b.printed(0)) >= len(want) })
	sameLines(t, slices.Sorted(slices.Values(append(a.stop().printed(1), b.stop().printed(1)...))), want)
}

func TestUndecodableMessagesAreSetAsideAndAcknowledged(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", printTopic("in", "receive_maximum = 100"))
	p := m.start("in", "run", "p.toml")
	m.pub("in", append(series(`{broken %d`, 1, 5000), `{"n":1}`))
	p.streams(`{"n":1}`).stop().says("dead letter", "invalid JSON", "1 out, 5,000 set aside")
	if n := len(lines(p.Stderr.String())); n > 20 {
		p.fatalf("it logged %d lines", n)
	}

	p = m.start("in", "run", "p.toml")
	m.pub("in", numbers(2, 2))
	p.streams(`{"n":2}`).stop().says("1 out, 0 set aside")
}

func TestUserPropertiesSurviveAModule(t *testing.T) {
	s := unrulySite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", `
[input.sensors]
mqtt = { urls = ["${MQTT}"], topics = ["in"] }

[actor.guest]
from = ["sensors"]
wasm = "unruly.wasm"

[output.cloud]
from = ["guest"]
mqtt = { urls = ["${MQTT}"], topic = "out" }
`)
	cloud := m.sub("out", "-V", "5", "-F", "%p %P")
	p := m.start("in", "run", "p.toml")
	properties := []string{"-V", "5"}
	for _, pair := range [][2]string{{"unit", "°C"}, {"line", "4"}, {"unit", "K"}} {
		properties = append(properties, "-D", "publish", "user-property", pair[0], pair[1])
	}
	m.pub("in", []string{`{"do":"forward"}`, `{"do":"count"}`}, properties...)
	got := cloud.printed(2)
	for i, payload := range []string{`{"do":"forward"}`, `{"key":"","count":2}`} {
		if want := payload + " unit:°C line:4 unit:K brume_id:"; !strings.HasPrefix(got[i], want) {
			t.Errorf("got %s, want %s...", got[i], want)
		}
	}
	p.stop()
}

func TestTroubleIsNamed(t *testing.T) {
	s := newSite(t)
	s.mosquitto(rig.MosquittoOptions{Users: map[string]string{"gateway": "right"}})
	s.write("p.toml", printTopic("in", "user = 'gateway'\npassword = 'hunter2'"))
	s.start("run", "p.toml").says(`refused user "gateway"`, "password").stop().neverSaid("hunter2")

	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", printTopic("in", "client_id = 'press'"))
	p := m.start("in", "run", "p.toml")
	m.pub("other", numbers(1, 1), "-i", "press")
	p.says("second client with the same client id").stop()
}
