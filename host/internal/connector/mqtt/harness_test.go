package mqtt

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

var numbers, payloads, newStore = connectortest.Numbers, connectortest.Payloads, connectortest.NewStore

// A site is a broker, and the protocol version that Brume speaks to it through a link that can fail.
type site struct {
	*connectortest.Harness
	broker  *rig.Mosquitto
	link    *rig.Proxy
	version string
}

func newSite(t *testing.T, version string, options rig.MosquittoOptions) *site {
	t.Helper()
	return withBroker(connectortest.New(t), version, options)
}

func withBroker(h *connectortest.Harness, version string, options rig.MosquittoOptions) *site {
	broker := rig.StartMosquitto(h, options)
	h.Cleanup(func() {
		if h.Failed() {
			h.Logf("the broker's log:\n%s", broker.Log())
		}
	})
	return &site{Harness: h, broker: broker, link: rig.StartProxy(h, broker.Addr), version: version}
}

func eachVersion(t *testing.T, options rig.MosquittoOptions, test func(*site)) {
	t.Helper()
	for _, version := range []string{"5", "3.1.1"} {
		t.Run(version, func(t *testing.T) { test(newSite(t, version, options)) })
	}
}

func config(lines ...string) rig.MosquittoOptions { return rig.MosquittoOptions{Config: lines} }

// yaml completes options, which are the inside of a YAML flow mapping.
func (s *site) yaml(options string) string {
	if !strings.Contains(options, "urls:") {
		options += fmt.Sprintf(", urls: ['tcp://%s']", s.link.Addr)
	}
	return fmt.Sprintf("{%s, protocol_version: '%s'}", options, s.version)
}

func (s *site) tool(program string, args ...string) *exec.Cmd {
	common := []string{"-h", "127.0.0.1", "-p", s.broker.Port(), "-V", "5", "-q", "1"}
	return exec.CommandContext(s.Ctx, rig.Need(s, program), append(common, args...)...)
}

// publish sends one message with mosquitto_pub.
func (s *site) publish(topic, payload string, args ...string) {
	s.Helper()
	if out, err := s.tool("mosquitto_pub", append([]string{"-t", topic, "-m", payload}, args...)...).
		CombinedOutput(); err != nil {
		s.Fatalf("mosquitto_pub: %v: %s", err, out)
	}
}

// flood sends many messages, straight to the broker.
func (s *site) flood(topic string, qos int, payloads []string) {
	s.Helper()
	out := s.output(fmt.Sprintf("urls: ['%s'], topic: '%s', qos: %d, client_id: flood", s.broker.URL(), topic, qos))
	_, err := out.Write(s.Ctx, outgoing(payloads...))
	must.OK(s, err)
	must.OK(s, out.Close(s.Ctx))
}

// watch subscribes with mosquitto_sub. Its result returns the next count messages, in the tool's format.
func (s *site) watch(filter, format string) func(count int) []string {
	s.Helper()
	args := []string{"-c", "-i", "watcher", "-t", filter, "-F", format}
	must.OK(s, s.tool("mosquitto_sub", append(args, "-E")...).Run())
	return func(count int) []string {
		s.Helper()
		out, err := s.tool("mosquitto_sub", append(args, "-C", fmt.Sprint(count))...).Output()
		must.OK(s, err)
		return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	}
}

var outputStore = stream.Resume{StoreID: "00000000000000ff", Durable: true}

func (s *site) output(options string) stream.Output {
	s.Helper()
	out := s.Unopened(Output(), s.yaml(options))
	must.Get(out.Open(s.Ctx, outputStore))(s)
	return out
}

// drain delivers records as an outbox does, and returns the refusals as "seq: cause".
func (s *site) drain(out stream.Output, records []stream.Outgoing) (refusals []string) {
	s.Helper()
	outbox := connectortest.Outbox{Store: outputStore, Records: records}
	must.OK(s, outbox.Drain(s.Ctx, out))
	for _, refusal := range outbox.Refused {
		refusals = append(refusals, fmt.Sprint(refusal.Seq, ": ", refusal))
	}
	return refusals
}

// outgoing numbers its records 10, 20 and so on, since a Seq may skip.
func outgoing(payloads ...string) []stream.Outgoing {
	records := make([]stream.Outgoing, len(payloads))
	for i, p := range payloads {
		records[i] = stream.Outgoing{Seq: uint64(10 * (i + 1)), Payload: []byte(p)}
	}
	return records
}

// A host is an input at a site.
type host struct {
	*site
	*connectortest.Reader
}

func (s *site) start(store *stream.Resume, options string) *host {
	s.Helper()
	h := &host{s, s.Start(Input(), s.yaml(options), store)}
	h.Input.(*input).waitForSecond = time.Millisecond
	return h
}

// run starts an input and commits until its subscriptions are settled.
func (s *site) run(store *stream.Resume, options string) *host {
	s.Helper()
	h := s.start(store, options)
	h.settle()
	return h
}

func (h *host) receiver() *receiver { return h.Input.(*input).receiver.Load() }

// poll reads what is ready. Once connected, it does not wait for more.
func (h *host) poll() error { return h.NextUnless(func() bool { return h.receiver() != nil }) }

func (h *host) settle() {
	h.Helper()
	h.Until("the subscriptions are settled", func() bool {
		must.OK(h, h.poll())
		h.Commit()
		r := h.receiver()
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.handshake.subscribed() && !r.handshake.settling && !r.pending()
	})
}

// expect checks that the next messages are exactly want, by publishing an end mark to topic behind them.
func (h *host) expect(topic string, want ...string) {
	h.Helper()
	h.publish(topic, "end")
	var got []string
	for {
		m := h.Take(1)[0]
		must.OK(h, m.Err)
		if string(m.Payload) == "end" {
			break
		}
		got = append(got, string(m.Payload))
	}
	h.Expect(got, want...)
}

// kill ends the input as a power cut would.
func (h *host) kill() {
	h.Helper()
	h.link.Cut()
	must.OK(h, h.Close(h.Ctx))
}

func describe(meta record.Meta) []string {
	list := make([]string, len(meta))
	for i, h := range meta {
		list[i] = h.Name + "=" + string(h.Value)
		if h.Local {
			list[i] += " local"
		}
		if h.Field {
			list[i] += " field"
		}
	}
	return list
}
