package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const patience = time.Minute

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

// show tells null from empty.
func show(b []byte) string {
	if b == nil {
		return "null"
	}
	return strconv.Quote(string(b))
}

// numbers returns from to to, inclusive, as text.
func numbers(from, to int) (texts []string) {
	for n := from; n <= to; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

func newStore() stream.Resume {
	return stream.Resume{StoreID: fmt.Sprintf("%016x", time.Now().UnixNano()), Durable: true}
}

func newEnv() (connector.Env, *rig.Capture) {
	log := new(rig.Capture)
	return connector.Env{Pipeline: "test", Node: "node", Log: slog.New(slog.NewTextHandler(log, nil))}, log
}

// yaml writes a component's options, given one to a string.
func yaml(k *rig.Kafka, options ...string) string {
	return fmt.Sprintf("seed_brokers: [%q]\n%s", k.Seeds(), strings.Join(options, "\n"))
}

// A source drives an input as the runner does, and keeps its position as the store would.
type source struct {
	stream.Input
	t          testing.TB
	store      stream.Resume
	log        *rig.Capture
	partitions []string
}

func startInput(t testing.TB, k *rig.Kafka, store stream.Resume, topic string, options ...string) *source {
	t.Helper()
	conf, err := Input().Spec.ParseYAML(yaml(k, append(options, "topics: ["+topic+"]")...), nil)
	must.OK(t, err)
	env, log := newEnv()
	in, err := Input().New(conf, env)
	must.OK(t, err)
	must.OK(t, in.Start(store))
	s := &source{Input: in, t: t, store: store, log: log}
	t.Cleanup(s.kill)
	return s
}

// kill drops the connections without a word to the brokers.
func (s *source) kill() {
	in := s.Input.(*Source)
	if in.disconnect(); in.kafka != nil {
		in.kafka.Close()
		in.kafka = nil
	}
	if in.group != nil {
		in.group.close()
	}
}

func (s *source) stop() {
	must.OK(s.t, s.Close(patient(s.t)))
	s.Input.(*Source).kafka = nil
}

func (s *source) step(ctx context.Context) ([]record.Message, error) {
	d, err := s.Read(ctx)
	if err != nil {
		return nil, err
	}
	if d.Partitions != nil {
		s.partitions = d.Partitions
	}
	if s.store.Position = d.Position; d.Ack != nil {
		d.Ack()
	}
	return d.Messages, nil
}

// connect makes the first read, which has no messages.
func (s *source) connect() {
	s.t.Helper()
	_, err := s.step(patient(s.t))
	must.OK(s.t, err)
}

// take reads at least n messages, trying again after errors that are not fatal.
func (s *source) take(n int) (messages []record.Message) {
	s.t.Helper()
	var last error
	for ctx := patient(s.t); len(messages) < n; {
		more, err := s.step(ctx)
		if stream.IsFatal(err) || ctx.Err() != nil {
			s.t.Fatalf("after %d of %d messages: %v; before that: %v", len(messages), n, err, last)
		} else if err != nil {
			last = err
			time.Sleep(20 * time.Millisecond)
		}
		messages = append(messages, more...)
	}
	return messages
}

// failure reads until there is an error, and expects no message before it.
func (s *source) failure() error {
	s.t.Helper()
	for ctx := patient(s.t); ; {
		messages, err := s.step(ctx)
		if len(messages) > 0 || ctx.Err() != nil {
			s.t.Fatalf("got %v and %v, want an error from the input", payloads(messages), err)
		} else if err != nil {
			return err
		}
	}
}

// fatal reads until there is a fatal error.
func (s *source) fatal() error {
	s.t.Helper()
	var err error
	eventually(s.t, "the error is fatal", func() bool { err = s.failure(); return stream.IsFatal(err) })
	return err
}

func payloads(messages []record.Message) (texts []string) {
	for _, m := range messages {
		texts = append(texts, string(m.Payload))
	}
	return texts
}

func produce(t testing.TB, k *rig.Kafka, topic string, partition int32, values ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	must.OK(t, k.Produce(records...))
}

func client(t testing.TB, k *rig.Kafka, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	c, err := k.Client(options...)
	must.OK(t, err)
	t.Cleanup(c.Close)
	return c
}

func newTestOutput(t testing.TB, k *rig.Kafka, env connector.Env, topic string, options ...string) stream.Output {
	t.Helper()
	conf, err := Output().Spec.ParseYAML(yaml(k, append(options, "topic: "+strconv.Quote(topic))...), nil)
	must.OK(t, err)
	out, err := Output().New(conf, env)
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, out.Close(context.Background())) })
	return out
}

// openOutput also returns how far earlier runs got.
func openOutput(
	t testing.TB, k *rig.Kafka, store stream.Resume, topic string, options ...string,
) (stream.Output, uint64) {
	t.Helper()
	env, _ := newEnv()
	out := newTestOutput(t, k, env, topic, options...)
	progress, err := out.Open(patient(t), store)
	must.OK(t, err)
	return out, progress.Through
}

// outgoing returns records whose payload is their Seq.
func outgoing(from, to int) (records []stream.Outgoing) {
	for i, text := range numbers(from, to) {
		records = append(records, stream.Outgoing{
			Seq: uint64(from + i), Payload: []byte(text), Time: time.Now().UnixNano(),
		})
	}
	return records
}

func write(t testing.TB, out stream.Output, records []stream.Outgoing) stream.Progress {
	t.Helper()
	progress, err := out.Write(patient(t), records)
	must.OK(t, err)
	if want := records[len(records)-1].Seq; progress.Through != want {
		t.Fatalf("delivered through %d, want %d", progress.Through, want)
	}
	return progress
}

func committed(t testing.TB, k *rig.Kafka, topic string) []*kgo.Record {
	t.Helper()
	records, err := k.Committed(topic)
	must.OK(t, err)
	return records
}

func values(records []*kgo.Record) (texts []string) {
	for _, r := range records {
		texts = append(texts, string(r.Value))
	}
	return texts
}
