package channel

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func resumeOf(store string, position []byte) stream.Resume {
	return stream.Resume{StoreID: store, Durable: true, Position: position}
}

// A site is one channel through a real broker.
type site struct {
	*connectortest.Harness
	url, name string
}

func newSite(t testing.TB, url string) *site {
	return &site{connectortest.New(t), url, rig.UniqueName("c")}
}

func (s *site) config(options []string) string {
	return fmt.Sprintf("url: %q\nname: %s\n%s", s.url, s.name, strings.Join(options, "\n"))
}

func (s *site) output(resume stream.Resume, options ...string) stream.Output {
	s.Helper()
	out := s.Unopened(Output(), s.config(options))
	must.Get(out.Open(s.Ctx, resume))(s)
	return out
}

// A receiver is an input at a site.
type receiver struct {
	*site
	*connectortest.Reader
}

func (s *site) input(position []byte, options ...string) *receiver {
	s.Helper()
	store := resumeOf("receiver", position)
	return &receiver{s, s.Start(Input(), s.config(options), &store)}
}

func (r *receiver) gets(want ...string) {
	r.Helper()
	r.Expect(connectortest.Payloads(append(r.Take(len(want)), r.Got...)), want...)
}

func (r *receiver) endsAfter(want ...string) {
	r.Helper()
	got, err := r.Rest()
	r.Expect(got, want...)
	must.Equal(r, err, io.EOF)
}

// outbox numbers payloads from first. "END" is the end of the stream.
func outbox(first uint64, payloads ...string) []stream.Outgoing {
	records := connectortest.Outgoing(first, payloads...)
	for i, payload := range payloads {
		c := record.Carried{Record: record.Record{Payload: []byte(payload)}}
		if payload == "END" {
			c = record.Carried{Kind: record.CarriedEnd}
		}
		connectortest.Enclose(&records[i], c)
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
		if _, err := connectortest.New(t).NewInput(Input(), options); err == nil ||
			!strings.HasPrefix(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %q", options, err, want)
		}
	}
}
