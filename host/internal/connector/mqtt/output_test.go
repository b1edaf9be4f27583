package mqtt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"

	"github.com/brume-edge/brume/internal/must"
)

func TestUserPropertiesSurvive(t *testing.T) {
	s := newSite(t, "5", config())
	h, seen := s.run(newStore(), "topics: ['in/{tag}']"), s.watch("out", "%P")
	var args []string
	for _, p := range [][2]string{
		{"b", "1"}, {"brume_id", "inherited"}, {"a", ""}, {"b", "é"}, {"mqtt_topic", "forged"},
	} {
		args = append(args, "-D", "publish", "user-property", p[0], p[1])
	}
	s.publish("in/x", "{}",
		append(args, "-D", "publish", "content-type", "text", "-D", "publish", "message-expiry-interval", "600")...)
	m := h.Take(1)[0]
	s.Expect(describe(m.Meta), "mqtt_topic=in/x local", "mqtt_qos=1 local", "mqtt_retained=false local",
		"tag=x local field",
		"b=1", "brume_id=inherited", "a=", "b=é", "mqtt_topic=forged")

	binary := record.Meta{{Name: "trace", Value: []byte("\x00\xff\n%")}, {Name: "null"}}
	s.Expect(s.drain(s.output("topic: out"), []stream.Outgoing{
		{Seq: 7, Payload: m.Payload, Meta: m.Meta}, {Seq: 8, Meta: binary},
	}))
	s.Expect(seen(2), "b:1 a: b:é mqtt_topic:forged brume_id:00000000000000ff-node-7",
		"trace:%00%FF%0A% null: brume_id:00000000000000ff-node-8")
}

func TestIDFieldReplacesTheUserProperty(t *testing.T) {
	s := newSite(t, "5", config())
	s.Env.IDField, s.Env.Fields = "id", []string{"a"}
	seen := s.watch("t/#", "%t %p[%P]")
	refusals := s.drain(s.output("topic: 't/{key}/{b}'"),
		[]stream.Outgoing{{Seq: 1, Key: []byte("k"), Payload: []byte(`{"a":1,"b":2}`)}})
	s.Expect(refusals)
	s.Expect(seen(1), `t/k/2 {"a":1,"id":"00000000000000ff-node-1"}[]`)
}

func TestFieldTextAddsNoLevelOrWildcard(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		seen := s.watch("#", "%t")
		s.Expect(s.drain(s.output("topic: '{m}/x'"),
			outgoing(`{"m":"a/b"}`, `{"m":"#+%"}`, `{"m":"$SYS"}`, `{"m":"\u0000\n\uffff é"}`, `{"m":""}`)))
		s.Expect(seen(5), "a%2Fb/x", "%23%2B%25/x", "%24SYS/x", "%00%0A%EF%BF%BF é/x", "/x")
	})
}

func TestReceivedTopicKeepsItsLevels(t *testing.T) {
	s := newSite(t, "5", config())
	seen := s.watch("#", "%t")
	meta := record.Meta{{Name: metaTopic, Value: []byte("a/b%/#")}, {Name: "other", Value: []byte("c/d")}}
	s.Expect(s.drain(s.output("topic: '{@mqtt_topic}/{@other}/${! @mqtt_topic }'"),
		[]stream.Outgoing{{Seq: 1, Meta: meta}}))
	s.Expect(seen(1), "a/b%/%23/c%2Fd/a/b%/%23")
}

func TestRetainedOutput(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		s.Expect(s.drain(s.output("topic: t, retained: true"), outgoing("old", "new")))
		s.run(newStore(), "topics: [t]").expect("t", "new")
	})
}

func TestRecordsThatCanNeverBeSentAreRefused(t *testing.T) {
	eachVersion(t, config("max_packet_size 1000"), func(s *site) {
		seen, options := s.watch("#", "%t"), "topic: '{t}'"
		if s.version != "5" {
			options += ", max_packet_size: 1000"
		}
		large := fmt.Sprintf(`{"t":"b","pad":%q}`, strings.Repeat("x", 1000))
		refusals := s.drain(s.output(options), outgoing(`{"t":"a"}`, large, `{}`, `{"t":""}`, `{"t":"c"}`))
		must.Contain(s, strings.Join(refusals, "\n"), "20: its packet has", "30: cannot build the topic: {t}",
			"40: the topic has 0 bytes")
		s.Expect(seen(2), "a", "c")
	})
}

func TestBrokerRefusesALargePayload(t *testing.T) {
	s := newSite(t, "5", config("message_size_limit 100"))
	h := s.run(newStore(), "topics: [t]")
	refusals := s.drain(s.output("topic: t"), outgoing("a", strings.Repeat("x", 101), "b"))
	s.Expect(refusals, fmt.Sprintf(`20: tcp://%s refused the message to "t": packet too large`, s.link.Addr))
	// The last was already on its way when the broker refused.
	h.expect("t", "a", "b", "b")
}

func TestBrokerThatHangsUpOnARecordIsExplained(t *testing.T) {
	s := newSite(t, "3.1.1", config("max_packet_size 1000"))
	out, records := s.output("topic: t"), outgoing(strings.Repeat("x", 2000), "b")
	_, err := out.Write(s.Ctx, records)
	must.Fail(s, err, "closed the connection")
	_, err = out.Write(s.Ctx, records)
	must.Fail(s, err, "2000 bytes", "max_packet_size")
}

func TestRecordsAreHeldWhileNotAuthorized(t *testing.T) {
	for qos := 1; qos <= 2; qos++ {
		acl := filepath.Join(t.TempDir(), "acl")
		must.OK(t, os.WriteFile(acl, []byte("topic read #\ntopic write open\n"), 0o600))
		s := newSite(t, "5", config("acl_file "+acl))
		h := s.run(newStore(), "topics: ['#']")
		out, records := s.output(fmt.Sprint("topic: '{value}', qos: ", qos)), outgoing(`"open"`, `"shut"`, `"open"`)
		for try, through := range []uint64{10, 0, 0} {
			progress, err := out.Write(s.Ctx, records[min(try, 1):])
			must.Fail(s, err, `"shut"`, "not authorized")
			if progress.Through != through || errors.As(err, new(*stream.Refusal)) || stream.IsFatal(err) {
				t.Fatalf("try %d: %+v, %#v", try, progress, err)
			}
		}
		// Only the first try let a later record pass.
		h.expect("open", `"open"`, `"open"`)

		must.OK(s, os.WriteFile(acl, []byte("topic readwrite #\n"), 0o600))
		must.OK(s, s.broker.Restart())
		must.Fail(s, h.Failure(), "connection")
		h.settle()
		s.Expect(s.drain(out, records[1:]))
		h.expect("open", `"shut"`, `"open"`)
	}
}

func TestOutputNamesWhatTheBrokerLacks(t *testing.T) {
	s := newSite(t, "5", config("max_qos 1", "retain_available false"))
	for options, want := range map[string]string{"qos: 2": "no QoS above 1", "retained: true": "no retained messages"} {
		_, err := s.Unopened(Output(), s.yaml("topic: t, "+options)).Open(s.Ctx, outputStore)
		must.Fail(s, err, want)
	}
}

func TestOutputWarnsOfNoSubscribers(t *testing.T) {
	s := newSite(t, "5", config())
	s.Expect(s.drain(s.output("topic: t"), outgoing("a", "b")))
	if n := strings.Count(s.Logs.String(), "nobody subscribes"); n != 1 {
		t.Errorf("%d warnings in\n%s", n, s.Logs)
	}
}
