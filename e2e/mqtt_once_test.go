package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

const mqttToFile = `
[input.sensors.mqtt]
urls = ["tcp://%s"]
topics = [%s]
protocol_version = %q
qos = %d

[output.file]
from = ["sensors"]
file = { path = "out.jsonl" }
`

// pulses are a part counter's: all alike, but for one in a hundred that shows where they are.
func pulses(first, last int) []string {
	all := slices.Repeat([]string{`{"n":1}`}, last-first+1)
	for n := first; n <= last; n++ {
		if n%100 == 0 {
			all[n-first] = fmt.Sprintf(`{"at":%d}`, n)
		}
	}
	return all
}

func TestMQTTIsExactlyOnceOverKillsAndCutsWithNoIDField(t *testing.T) {
	for _, version := range []string{"5", "3.1.1"} {
		for qos := 1; qos <= 2; qos++ {
			t.Run(fmt.Sprintf("%s/qos=%d", version, qos), func(t *testing.T) {
				s := newSite(t)
				m := s.mosquitto(rig.MosquittoOptions{Config: []string{"max_inflight_messages 1000"}})
				link := rig.StartProxy(t, m.Addr)
				link.SetDistance(far(5 * time.Millisecond))
				s.write("p.toml", fmt.Sprintf(mqttToFile, link.Addr, `"in"`, version, qos))
				p := s.start("run", "p.toml")
				p.until("a subscription", func() bool {
					return strings.Contains(m.Log(), fmt.Sprintf(" %d in\n", qos))
				})
				written := func() int { return strings.Count(s.read("out.jsonl"), "\n") }
				const rounds, burst = 6, 1000
				for round := range rounds {
					sending := m.client("mosquitto_pub", asLines(pulses(round*burst+1, (round+1)*burst)),
						"-t", "in", "-l", "-q", fmt.Sprint(qos))
					p.until("the burst", func() bool { return written() > round*burst })
					if link.Cut(); round%3 != 2 {
						p.Kill()
						p = s.start("run", "p.toml")
					}
					sending.exits(0)
				}
				m.pub("in", []string{`{"end":true}`}, "-q", fmt.Sprint(qos))
				p.until("the end", func() bool { return strings.Contains(s.read("out.jsonl"), "end") })
				p.stop()
				sameLines(t, lines(s.read("out.jsonl")), append(pulses(1, rounds*burst), `{"end":true}`))
			})
		}
	}
}

func far(delay time.Duration) rig.Distance {
	return rig.Distance{Delay: delay, Far: func([]byte) (up, down io.Writer) { return io.Discard, io.Discard }}
}

func TestRetainedMessageUnderANewFilterOnABusyLinkIsProcessedOnce(t *testing.T) {
	for _, version := range []string{"5", "3.1.1"} {
		t.Run(version, func(t *testing.T) {
			s := newSite(t)
			m := s.mosquitto(rig.MosquittoOptions{})
			link := rig.StartProxy(t, m.Addr)
			link.SetDistance(far(25 * time.Millisecond))
			s.write("p.toml", fmt.Sprintf(mqttToFile, link.Addr, `"busy"`, version, 1))
			m.start("busy", "run", "p.toml").stop()
			m.client("mosquitto_pub", "", "-t", "busy", "-m", "{}", "--repeat", "100000", "--repeat-delay", "0.01")

			setpoints := series(`{"setpoint":%d}`, 0, 3)
			m.pub("set", setpoints[:1], "-r")
			s.write("p.toml", fmt.Sprintf(mqttToFile, link.Addr, `"busy", "set"`, version, 1))
			for i := 1; i < len(setpoints); i++ {
				p := m.start("set", "run", "p.toml")
				m.pub("set", setpoints[i:i+1], "-r")
				p.until("the setpoint", func() bool { return strings.Contains(s.read("out.jsonl"), setpoints[i]) })
				p.stop()
			}
			sameLines(t, slices.DeleteFunc(lines(s.read("out.jsonl")), func(line string) bool { return line == "{}" }),
				setpoints)
		})
	}
}

// scriptedBroker speaks just enough MQTT 3.1.1, in packets of under 128 bytes. It answers CONNECT and
// PINGREQ itself, and any other packet with what reply returns. It sets MQTT to its URL.
func (s *site) scriptedBroker(reply func(kind byte, body []byte) []byte) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.setenv("MQTT", "tcp://"+listener.Addr().String())
	serve := func(socket net.Conn) {
		defer socket.Close()
		for {
			head := make([]byte, 2)
			_, _ = io.ReadFull(socket, head)
			body := make([]byte, head[1])
			if _, err := io.ReadFull(socket, body); err != nil || head[0] == 0 || head[0] == 0xe0 {
				return
			}
			answer, known := map[byte][]byte{0x10: {0x20, 2, 0, 0}, 0xc0: {0xd0, 0}}[head[0]]
			if !known {
				answer = reply(head[0]>>4, body)
			}
			_, _ = socket.Write(answer) // The next read meets any error.
		}
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			serve(socket)
		}
	})
	s.t.Cleanup(func() { listener.Close(); serving.Wait() })
}

func TestResendsOnALiveMQTTConnectionAreProcessedOnce(t *testing.T) {
	s := newSite(t)
	publish := func(flags, id byte, payload string) []byte {
		return append([]byte{0x32 | flags, byte(6 + len(payload)), 0, 2, 'i', 'n', 0, id}, payload...)
	}
	const subscribe, dup = 8, 8
	s.scriptedBroker(func(kind byte, body []byte) []byte {
		if kind != subscribe {
			return nil
		}
		return slices.Concat([]byte{0x90, 3, body[0], body[1], 1}, publish(0, 1, `{"n":1}`), publish(0, 2, `{"n":1}`),
			publish(dup, 1, `{"n":1}`), publish(dup, 2, `{"n":1}`), publish(dup, 1, `{"n":1}`),
			publish(0, 3, `{"n":2}`))
	})
	s.write("p.toml", printTopic("in", `protocol_version = "3.1.1"`))
	s.start("run", "p.toml").streams(`{"n":1}`, `{"n":1}`, `{"n":2}`).stop()
}

const stdinToMQTT = `
[input.lines]
stdin = {}

[output.cloud]
from = ["lines"]
mqtt = { urls = ["${MQTT}"], topic = "t", protocol_version = "3.1.1"%s }
`

func TestAWithheldPubackIsLoggedAndTheMessageSentAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	heard := &rig.Capture{}
	s.scriptedBroker(func(_ byte, body []byte) []byte {
		if fmt.Fprintf(heard, "%s\n", body[5:]); heard.String() == asLines(numbers(1, 2)) {
			return nil
		}
		return []byte{0x40, 2, body[3], body[4]}
	})
	s.write("p.toml", fmt.Sprintf(stdinToMQTT, ""))
	s.stdin = asLines(numbers(1, 2))
	s.run(0, "run", "p.toml").says("has not acknowledged", "max_rate", "2 out")
	sameLines(t, lines(heard.String()), append(numbers(1, 2), numbers(2, 2)...))
}

func TestAnMQTTOutputWithARateDeliversEveryRecordInOrder(t *testing.T) {
	s := newSite(t)
	cloud := s.mosquitto(rig.MosquittoOptions{}).sub("t")
	s.write("p.toml", fmt.Sprintf(stdinToMQTT, ", max_rate = 100"))
	s.stdin = asLines(numbers(1, 120))
	s.run(0, "run", "p.toml").says("120 out")
	cloud.streams(numbers(1, 120)...)
}

func TestAPayloadsFieldSurvivesATopicLevelOfTheSameName(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", printTopic("plant/{device}", ""))
	p := m.start("plant/+", "run", "p.toml")
	m.pub("plant/gateway", []string{`{"device":"pump"}`, `{"device":"gateway"}`})
	p.streams(`{"device":"gateway","payload_device":"pump"}`, `{"device":"gateway"}`).stop().says("payload_device")
}

// The broker has started to count again, so the message in flight has the id and content of the copy's last one.
func TestAnOlderCopyOfTheStateDropsNoEqualMQTTMessage(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	link := rig.StartProxy(t, m.Addr)
	s.setenv("MQTT", "tcp://"+link.Addr)
	s.write("p.toml", printTopic("in", ""))
	pulse := pulses(1, 1)
	count := func(n int) *process {
		p := m.start("in", "run", "p.toml")
		for i := range n {
			m.pub("in", pulse)
			p.printed(i + 1)
		}
		return p
	}
	count(8).stop()
	s.must(os.CopyFS(s.path("older"), os.DirFS(s.path("state"))))

	s.must(m.Restart())
	count(7).stop()
	p := count(0)
	link.Stall()
	m.pub("in", pulse)
	p.Kill()
	link.Cut()
	link.Resume()

	s.must(os.RemoveAll(s.path("state")))
	s.must(os.Rename(s.path("older"), s.path("state")))
	p = count(0)
	m.pub("in", numbers(2, 2))
	p.streams(`{"n":1}`, `{"n":2}`).stop()
}
