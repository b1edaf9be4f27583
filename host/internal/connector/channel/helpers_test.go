package channel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func resumeOf(store string, position []byte) stream.Resume {
	return stream.Resume{StoreID: store, Durable: true, Position: position}
}

// A site is one channel through a real broker.
type site struct {
	*testing.T
	ctx       context.Context
	url, name string
	env       connector.Env
	log       *rig.Capture
}

func newSite(t *testing.T, url string) *site {
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience/2)
	t.Cleanup(cancel)
	log := &rig.Capture{}
	return &site{
		t, ctx, url, rig.UniqueName("c"),
		connector.Env{Node: "node", Log: slog.New(slog.NewTextHandler(log, nil))}, log,
	}
}

func (s *site) config(options []string) string {
	return fmt.Sprintf("url: %q\nname: %s\n%s", s.url, s.name, strings.Join(options, "\n"))
}

func (s *site) said(text string) {
	s.Helper()
	if !strings.Contains(s.log.String(), text) {
		s.Fatalf("the log lacks %q:\n%s", text, s.log)
	}
}

func (s *site) output(resume stream.Resume, options ...string) stream.Output {
	s.Helper()
	conf, err := Output().Spec.ParseYAML(s.config(options), nil)
	must.OK(s.T, err)
	out, err := newOutput(conf, s.env)
	must.OK(s.T, err)
	s.Cleanup(func() { _ = out.Close(context.Background()) })
	_, err = out.Open(s.ctx, resume)
	must.OK(s.T, err)
	return out
}

// A receiver is an input, with what a commit would have stored of it.
type receiver struct {
	*site
	stream.Input
	position []byte
}

func (s *site) input(position []byte, options ...string) *receiver {
	s.Helper()
	conf, err := Input().Spec.ParseYAML(s.config(options), nil)
	must.OK(s.T, err)
	in, err := newInput(conf, s.env)
	must.OK(s.T, err)
	must.OK(s.T, in.Start(resumeOf("receiver", position)))
	s.Cleanup(func() { _ = in.Close(context.Background()) })
	return &receiver{s, in, position}
}

// read commits each delivery, until it has n payloads or an error.
func (r *receiver) read(n int) (payloads []string, err error) {
	for len(payloads) < n {
		d, err := r.Read(r.ctx)
		if err != nil {
			return payloads, err
		}
		for _, c := range d.Carried {
			payloads = append(payloads, string(c.Payload))
		}
		if d.Position != nil {
			r.position = d.Position
		}
		if d.Ack != nil {
			d.Ack()
		}
	}
	return payloads, nil
}

func (r *receiver) gets(want ...string) {
	r.Helper()
	got, err := r.read(len(want))
	must.OK(r.T, err)
	must.Equal(r.T, got, want)
}

func (r *receiver) endsAfter(want ...string) {
	r.Helper()
	got, err := r.read(len(want) + 1)
	if must.Equal(r.T, got, want); !errors.Is(err, io.EOF) {
		r.Fatalf("got %v in place of the end", err)
	}
}

// outbox numbers payloads from first. "END" is the end of the stream.
func outbox(first uint64, payloads ...string) (records []stream.Outgoing) {
	for i, payload := range payloads {
		c := record.Carried{Record: record.Record{Payload: []byte(payload)}}
		if payload == "END" {
			c = record.Carried{Kind: record.CarriedEnd}
		}
		rec := stream.Enclose(&c, nil)
		records = append(records, stream.Outgoing{Seq: first + uint64(i), Payload: rec.Payload, Meta: rec.Meta})
	}
	return records
}

func padded(n, size int) (payloads []string) {
	for i := range n {
		payloads = append(payloads, strconv.Itoa(i)+strings.Repeat(".", size))
	}
	return payloads
}

func TestWrongOptionsAreNamedAndHideSecrets(t *testing.T) {
	for options, want := range map[string]string{
		`{url: "http://me:hunter2@host", name: c}`:                                  "url: must start with",
		`{url: "kafka://me:hunter2@host:9092", name: c}`:                            "url: is not a URL",
		`{url: "mqtt://me:hunter2#@host", name: c}`:                                 "url: is not a URL",
		`{url: "kafka://", name: c}`:                                                "url: is not a URL",
		`{url: "kafka://host", name: c, user: me, password: hunter2}`:               "user: needs a sasl_mechanism",
		`{url: "kafka://host", name: c, password: hunter2, sasl_mechanism: PLAIN}`:  "sasl_mechanism: PLAIN needs",
		`{url: "mqtt://host", name: c, sasl_mechanism: PLAIN}`:                      "sasl_mechanism: is for Kafka",
		`{url: "mqtt://host", name: c, password: hunter2, protocol_version: 3.1.1}`: "password: needs a user",
		`{url: "mqtt://host", name: "a/#"}`:                                         `name: "a/#" is not a name`,
		`{url: "mqtt://host", name: c, senders: ["a,"]}`:                            "senders: has an empty name",
	} {
		conf, err := Input().Spec.ParseYAML(options, nil)
		must.OK(t, err)
		if _, err = newInput(conf, connector.Env{}); err == nil || !strings.HasPrefix(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %q", options, err, want)
		}
	}
}
