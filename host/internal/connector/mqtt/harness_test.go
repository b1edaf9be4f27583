package mqtt

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

const patience = 60 * time.Second

// A site is a broker, and the protocol version that Brume speaks to it through a link that can fail.
type site struct {
	*testing.T
	ctx     context.Context
	broker  *rig.Mosquitto
	link    *rig.Proxy
	version string
	env     connector.Env
	log     *logBuffer
	stores  int
}

func newSite(t *testing.T, version string, options rig.MosquittoOptions) *site {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, broker: rig.StartMosquitto(t, options), version: version, log: &logBuffer{}}
	s.link = rig.StartProxy(t, s.broker.Addr)
	s.env = connector.Env{Pipeline: "plant", Node: "node", Log: slog.New(slog.NewTextHandler(s.log, nil))}
	return s
}

func eachVersion(t *testing.T, options rig.MosquittoOptions, test func(*site)) {
	t.Helper()
	for _, version := range []string{"5", "3.1.1"} {
		t.Run(version, func(t *testing.T) { test(newSite(t, version, options)) })
	}
}

func config(lines ...string) rig.MosquittoOptions { return rig.MosquittoOptions{Config: lines} }

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// yaml completes options, which are the inside of a YAML flow mapping.
func (s *site) yaml(options string) string {
	if !strings.Contains(options, "urls:") {
		options += fmt.Sprintf(", urls: ['tcp://%s']", s.link.Addr)
	}
	return fmt.Sprintf("{%s, protocol_version: '%s'}", options, s.version)
}

func buildInput(yaml string, env connector.Env) (stream.Input, error) {
	conf, err := Input().Spec.ParseYAML(yaml, nil)
	if err != nil {
		return nil, err
	}
	return Input().New(conf, env)
}

func buildOutput(yaml string, env connector.Env) (stream.Output, error) {
	conf, err := Output().Spec.ParseYAML(yaml, nil)
	if err != nil {
		return nil, err
	}
	return Output().New(conf, env)
}

func (s *site) brokerLog() string {
	if s.broker == nil {
		return ""
	}
	return s.broker.Log()
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%v\n%s", err, s.brokerLog())
	}
}

func (s *site) until(what string, done func() bool) {
	s.Helper()
	for !done() {
		if s.ctx.Err() != nil {
			s.Fatalf("gave up waiting until %s\n%s", what, s.brokerLog())
		}
		time.Sleep(time.Millisecond)
	}
}

func (s *site) tool(program string, args ...string) *exec.Cmd {
	common := []string{"-h", "127.0.0.1", "-p", s.broker.Port(), "-V", "5", "-q", "1"}
	return exec.CommandContext(s.ctx, rig.Need(s, program), append(common, args...)...)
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
	_, err := out.Write(s.ctx, outgoing(payloads...))
	s.must(err)
	s.must(out.Close(s.ctx))
}

// watch subscribes with mosquitto_sub. Its result returns the next count messages, in the tool's format.
func (s *site) watch(filter, format string) func(count int) []string {
	s.Helper()
	args := []string{"-c", "-i", "watcher", "-t", filter, "-F", format}
	s.must(s.tool("mosquitto_sub", append(args, "-E")...).Run())
	return func(count int) []string {
		s.Helper()
		out, err := s.tool("mosquitto_sub", append(args, "-C", fmt.Sprint(count))...).Output()
		s.must(err)
		return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	}
}

// store returns the state of a new pipeline.
func (s *site) store() *stream.Resume {
	s.stores++
	return &stream.Resume{StoreID: fmt.Sprintf("%016x", s.stores), Durable: true}
}

var outputStore = stream.Resume{StoreID: "00000000000000ff", Durable: true}

func (s *site) unopenedOutput(options string) stream.Output {
	s.Helper()
	out, err := buildOutput(s.yaml(options), s.env)
	s.must(err)
	s.Cleanup(func() { s.must(out.Close(s.ctx)) })
	return out
}

func (s *site) output(options string) stream.Output {
	s.Helper()
	out := s.unopenedOutput(options)
	_, err := out.Open(s.ctx, outputStore)
	s.must(err)
	return out
}

// outgoing numbers its records 10, 20 and so on, since a Seq may skip.
func outgoing(payloads ...string) []stream.Outgoing {
	records := make([]stream.Outgoing, len(payloads))
	for i, p := range payloads {
		records[i] = stream.Outgoing{Seq: uint64(10 * (i + 1)), Payload: []byte(p)}
	}
	return records
}

func numbers(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint(i)
	}
	return list
}

func (s *site) equal(got []string, want ...string) {
	s.Helper()
	if !slices.Equal(got, want) {
		s.Fatalf("got %d: %.500s\nwant %d: %.500s",
			len(got), fmt.Sprintf("%q", got), len(want), fmt.Sprintf("%q", want))
	}
}

func (s *site) mentions(err error, words ...string) {
	s.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			s.Fatalf("the error does not mention %q: %v", word, err)
		}
	}
}

// A host drives an input as a pipeline does, but commits only when told to.
type host struct {
	*site
	stream.Input
	store *stream.Resume
	// got holds the messages that have not been taken, and pending the deliveries not committed.
	got     []record.Message
	pending []stream.Delivery
}

func (s *site) start(store *stream.Resume, options string) *host {
	s.Helper()
	in, err := buildInput(s.yaml(options), s.env)
	s.must(err)
	in.(*input).waitForSecond = time.Millisecond
	s.must(in.Start(*store))
	s.Cleanup(func() { s.must(in.Close(s.ctx)) })
	return &host{site: s, Input: in, store: store}
}

// run starts an input and commits until its subscriptions are settled.
func (s *site) run(store *stream.Resume, options string) *host {
	s.Helper()
	h := s.start(store, options)
	h.settle()
	return h
}

func (h *host) read(ctx context.Context) error {
	d, err := h.Read(ctx)
	for _, m := range d.Messages {
		m.Payload = bytes.Clone(m.Payload)
		h.got = append(h.got, m)
	}
	if d.Release != nil {
		d.Release()
	}
	h.pending = append(h.pending, d)
	return err
}

// write stores what is pending, and acknowledges nothing.
func (h *host) write() {
	var receipts func() []byte
	for _, d := range h.pending {
		if d.Position != nil {
			h.store.Position = d.Position
		}
		if d.Receipts != nil {
			receipts = d.Receipts
		}
	}
	if receipts != nil {
		h.store.Receipts = receipts()
	}
}

func (h *host) commit() {
	h.write()
	h.acknowledge()
}

func (h *host) acknowledge() {
	for _, d := range h.pending {
		if d.Ack != nil {
			d.Ack()
		}
	}
	h.pending = nil
}

func (h *host) receiver() *receiver { return h.Input.(*input).receiver.Load() }

// poll reads what is ready. Once connected, it does not wait for more.
func (h *host) poll() error {
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	if h.receiver() != nil {
		cancel()
	} else {
		go func() {
			for h.receiver() == nil && ctx.Err() == nil {
				time.Sleep(time.Millisecond)
			}
			cancel()
		}()
	}
	if err := h.read(ctx); err != context.Canceled { //nolint:errorlint // Only poll's own cancellation.
		return err
	}
	return nil
}

func (h *host) settle() {
	h.Helper()
	h.until("the subscriptions are settled", func() bool {
		h.must(h.poll())
		h.commit()
		r := h.receiver()
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.handshake.subscribed() && !r.handshake.settling && !r.pending()
	})
}

// hold reads n messages and commits none of them.
func (h *host) hold(n int) []record.Message {
	h.Helper()
	for len(h.got) < n {
		h.must(h.read(h.ctx))
	}
	taken := h.got[:n]
	h.got = h.got[n:]
	return taken
}

// take reads and commits n messages.
func (h *host) take(n int) []record.Message {
	h.Helper()
	for h.commit(); len(h.got) < n; h.commit() {
		h.must(h.read(h.ctx))
	}
	return h.hold(n)
}

func payloads(messages []record.Message) []string {
	list := make([]string, len(messages))
	for i, m := range messages {
		list[i] = string(m.Payload)
	}
	return list
}

// expect checks that the next messages are exactly want, by publishing an end mark to topic behind them.
func (h *host) expect(topic string, want ...string) {
	h.Helper()
	h.publish(topic, "end")
	var got []string
	for {
		m := h.take(1)[0]
		h.must(m.Err)
		if string(m.Payload) == "end" {
			break
		}
		got = append(got, string(m.Payload))
	}
	h.equal(got, want...)
}

// failure reads, without committing, until there is an error.
func (h *host) failure() error {
	for {
		if err := h.read(h.ctx); err != nil {
			return err
		}
	}
}

func (h *host) stop() {
	h.Helper()
	h.commit()
	h.must(h.Close(h.ctx))
}

// kill ends the input as a power cut would.
func (h *host) kill() {
	h.Helper()
	h.link.Cut()
	h.must(h.Close(h.ctx))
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
