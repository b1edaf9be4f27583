package mqtt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// drain delivers records as an outbox does, and returns the refusals as "seq: cause".
func (s *site) drain(out stream.Output, records []stream.Outgoing) (refusals []string) {
	s.Helper()
	for len(records) > 0 {
		s.must(s.ctx.Err())
		progress, err := out.Write(s.ctx, records)
		for len(records) > 0 && records[0].Seq <= progress.Through {
			records = records[1:]
		}
		var refusal *stream.Refusal
		switch {
		case errors.As(err, &refusal):
			if refusal.Seq != records[0].Seq {
				s.Fatalf("record %d is refused, but %d is the first undelivered", refusal.Seq, records[0].Seq)
			}
			records, refusals = records[1:], append(refusals, fmt.Sprint(refusal.Seq, ": ", refusal))
		case err != nil:
			_, err = out.Open(s.ctx, outputStore)
			s.must(err)
		case len(records) > 0:
			s.Fatalf("Write left %d records and gave no error", len(records))
		}
	}
	return refusals
}

func TestOutputDeliversInOrder(t *testing.T) {
	for qos := range 3 {
		eachVersion(t, config("max_queued_messages 100000"), func(s *site) {
			h := s.run(s.store(), "topics: [t]")
			progress, err := s.output(fmt.Sprint("topic: t, qos: ", qos)).Write(s.ctx, outgoing(numbers(1000)...))
			if err != nil || progress.Through != 10000 {
				s.Fatalf("QoS %d: %+v, %v", qos, progress, err)
			}
			h.expect("t", numbers(1000)...)
		})
	}
}

func TestUserPropertiesSurvive(t *testing.T) {
	s := newSite(t, "5", config())
	h, seen := s.run(s.store(), "topics: ['in/{tag}']"), s.watch("out", "%P")
	var args []string
	for _, p := range [][2]string{
		{"b", "1"}, {"brume_id", "inherited"}, {"a", ""}, {"b", "é"}, {"mqtt_topic", "forged"},
	} {
		args = append(args, "-D", "publish", "user-property", p[0], p[1])
	}
	s.publish("in/x", "{}",
		append(args, "-D", "publish", "content-type", "text", "-D", "publish", "message-expiry-interval", "600")...)
	m := h.take(1)[0]
	s.equal(describe(m.Meta), "mqtt_topic=in/x local", "mqtt_qos=1 local", "mqtt_retained=false local",
		"tag=x local field",
		"b=1", "brume_id=inherited", "a=", "b=é", "mqtt_topic=forged")

	binary := record.Meta{{Name: "trace", Value: []byte("\x00\xff\n%")}, {Name: "null"}}
	s.equal(s.drain(s.output("topic: out"), []stream.Outgoing{
		{Seq: 7, Payload: m.Payload, Meta: m.Meta}, {Seq: 8, Meta: binary},
	}))
	s.equal(seen(2), "b:1 a: b:é mqtt_topic:forged brume_id:00000000000000ff-node-7",
		"trace:%00%FF%0A% null: brume_id:00000000000000ff-node-8")
}

func TestIDFieldReplacesTheUserProperty(t *testing.T) {
	s := newSite(t, "5", config())
	s.env.IDField, s.env.Fields = "id", []string{"a"}
	seen := s.watch("t/#", "%t %p[%P]")
	refusals := s.drain(s.output("topic: 't/{key}/{b}'"),
		[]stream.Outgoing{{Seq: 1, Key: []byte("k"), Payload: []byte(`{"a":1,"b":2}`)}})
	s.equal(refusals)
	s.equal(seen(1), `t/k/2 {"a":1,"id":"00000000000000ff-node-1"}[]`)
}

func TestFieldTextAddsNoLevelOrWildcard(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		seen := s.watch("#", "%t")
		s.equal(s.drain(s.output("topic: '{m}/x'"),
			outgoing(`{"m":"a/b"}`, `{"m":"#+%"}`, `{"m":"$SYS"}`, `{"m":"\u0000\n\uffff é"}`, `{"m":""}`)))
		s.equal(seen(5), "a%2Fb/x", "%23%2B%25/x", "%24SYS/x", "%00%0A%EF%BF%BF é/x", "/x")
	})
}

func TestReceivedTopicKeepsItsLevels(t *testing.T) {
	s := newSite(t, "5", config())
	seen := s.watch("#", "%t")
	meta := record.Meta{{Name: metaTopic, Value: []byte("a/b%/#")}, {Name: "other", Value: []byte("c/d")}}
	s.equal(s.drain(s.output("topic: '{@mqtt_topic}/{@other}/${! @mqtt_topic }'"),
		[]stream.Outgoing{{Seq: 1, Meta: meta}}))
	s.equal(seen(1), "a/b%/%23/c%2Fd/a/b%/%23")
}

func TestRetainedOutput(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		s.equal(s.drain(s.output("topic: t, retained: true"), outgoing("old", "new")))
		s.run(s.store(), "topics: [t]").expect("t", "new")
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
		s.mentions(errors.New(strings.Join(refusals, "\n")), "20: its packet has", "30: cannot build the topic: {t}",
			"40: the topic has 0 bytes")
		s.equal(seen(2), "a", "c")
	})
}

func TestBrokerRefusesALargePayload(t *testing.T) {
	s := newSite(t, "5", config("message_size_limit 100"))
	h := s.run(s.store(), "topics: [t]")
	refusals := s.drain(s.output("topic: t"), outgoing("a", strings.Repeat("x", 101), "b"))
	s.equal(refusals, fmt.Sprintf(`20: tcp://%s refused the message to "t": packet too large`, s.link.Addr))
	// The last was already on its way when the broker refused.
	h.expect("t", "a", "b", "b")
}

func TestBrokerThatHangsUpOnARecordIsExplained(t *testing.T) {
	s := newSite(t, "3.1.1", config("max_packet_size 1000"))
	out, records := s.output("topic: t"), outgoing(strings.Repeat("x", 2000), "b")
	_, err := out.Write(s.ctx, records)
	s.mentions(err, "closed the connection")
	_, err = out.Write(s.ctx, records)
	s.mentions(err, "2000 bytes", "max_packet_size")
}

func TestRecordsAreHeldWhileNotAuthorized(t *testing.T) {
	for qos := 1; qos <= 2; qos++ {
		acl := tempFile(t, "topic read #\ntopic write open\n")
		s := newSite(t, "5", config("acl_file "+acl))
		h := s.run(s.store(), "topics: ['#']")
		out, records := s.output(fmt.Sprint("topic: '{value}', qos: ", qos)), outgoing(`"open"`, `"shut"`, `"open"`)
		for try, through := range []uint64{10, 0, 0} {
			progress, err := out.Write(s.ctx, records[min(try, 1):])
			s.mentions(err, `"shut"`, "not authorized")
			if progress.Through != through || errors.As(err, new(*stream.Refusal)) || stream.IsFatal(err) {
				t.Fatalf("try %d: %+v, %#v", try, progress, err)
			}
		}
		// Only the first try let a later record pass.
		h.expect("open", `"open"`, `"open"`)

		s.must(os.WriteFile(acl, []byte("topic readwrite #\n"), 0o600))
		s.must(s.broker.Restart())
		s.mentions(h.failure(), "connection")
		h.settle()
		s.equal(s.drain(out, records[1:]))
		h.expect("open", `"shut"`, `"open"`)
	}
}

func TestOutputClaimsNothingOverADeadLink(t *testing.T) {
	for qos := range 3 {
		eachVersion(t, config(), func(s *site) {
			out := s.output(fmt.Sprint("topic: t, qos: ", qos))
			s.link.Stall()
			ctx, cancel := context.WithTimeout(s.ctx, 20*time.Millisecond)
			defer cancel()
			if progress, err := out.Write(ctx, outgoing("a", "b")); progress.Through != 0 ||
				!errors.Is(err, context.DeadlineExceeded) {
				s.Fatalf("QoS %d: %+v, %v", qos, progress, err)
			}
			s.link.Cut()
			s.link.Resume()
			h := s.run(s.store(), "topics: [t]")
			s.equal(s.drain(out, outgoing("a", "b")))
			h.expect("t", "a", "b")
		})
	}
}

func TestOutputLosesNothingOverCuts(t *testing.T) {
	for qos := range 3 {
		eachVersion(t, config("max_queued_messages 100000"), func(s *site) {
			const count = 1500
			h := s.run(s.store(), "topics: [t], urls: ['"+s.broker.URL()+"']")
			out, records := s.output(fmt.Sprint("topic: t, qos: ", qos)), outgoing(numbers(count)...)
			done := make(chan struct{})
			go func() {
				defer close(done)
				for len(records) > 0 && s.ctx.Err() == nil {
					progress, _ := out.Write(s.ctx, records)
					for len(records) > 0 && records[0].Seq <= progress.Through {
						records = records[1:]
					}
				}
			}()
			// A record may come again, but never before the one that precedes it.
			for next, seen := 0, map[string]bool{}; next < count; {
				switch p := string(h.take(1)[0].Payload); {
				case p == fmt.Sprint(next):
					if seen[p], next = true, next+1; next%300 == 1 {
						s.link.Cut()
					}
				case !seen[p]:
					s.Fatalf("QoS %d: got %s before %d", qos, p, next)
				}
			}
			<-done
		})
	}
}

func TestOutputNamesWhatTheBrokerLacks(t *testing.T) {
	s := newSite(t, "5", config("max_qos 1", "retain_available false"))
	for options, want := range map[string]string{"qos: 2": "no QoS above 1", "retained: true": "no retained messages"} {
		_, err := s.unopenedOutput("topic: t, "+options).Open(s.ctx, outputStore)
		s.mentions(err, want)
	}
}

func TestOutputWarnsOfNoSubscribers(t *testing.T) {
	s := newSite(t, "5", config())
	s.equal(s.drain(s.output("topic: t"), outgoing("a", "b")))
	if n := strings.Count(s.log.String(), "nobody subscribes"); n != 1 {
		t.Errorf("%d warnings in\n%s", n, s.log)
	}
}
