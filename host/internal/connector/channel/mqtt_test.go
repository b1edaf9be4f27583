package channel

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/mqtt"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
)

func mqttSite(t *testing.T, config ...string) *site {
	return newSite(t, "mqtt://"+rig.StartMosquitto(t, rig.MosquittoOptions{Config: config}).Addr)
}

// drain delivers records in the background. Its result waits for that, and checks which were refused.
func (s *site) drain(out stream.Output, records []stream.Outgoing) (finishes func(refused ...uint64)) {
	box, result := connectortest.Outbox{Records: records}, make(chan error, 1)
	go func() { result <- box.Send(s.Ctx, out) }()
	return func(want ...uint64) {
		s.Helper()
		must.OK(s, <-result)
		var refused []uint64
		for _, refusal := range box.Refused {
			refused = append(refused, refusal.Seq)
		}
		must.Equal(s, refused, want)
	}
}

// A peer plays one side of the protocol by hand.
type peer struct {
	*site
	link  *mqtt.Connection
	to    string
	heard chan string
}

func (s *site) peer(listen, speak string) *peer {
	p := &peer{site: s, to: "brume/" + s.name + speak, heard: make(chan string, 4*windowMessages)}
	dialer, err := mqtt.NewDialer(s.url, "", "", wire.V5, nil, s.Env)
	must.OK(s, err)
	p.link, err = dialer.Dial(s.Ctx, resumeOf("peer", nil), "brume/"+s.name+listen,
		maxMessage, func(m []byte) { p.heard <- string(m) })
	must.OK(s, err)
	s.Cleanup(func() { p.link.Close(context.Background()) })
	return p
}

func (p *peer) says(format string, args ...any) {
	p.Helper()
	must.OK(p, p.link.Deliver(p.Ctx, p.to, fmt.Appendf(nil, "brume/1 "+format, args...), false))
}

func (p *peer) next() (h header, items []item) {
	p.Helper()
	select {
	case message := <-p.heard:
		h, items, err := decode([]byte(message))
		must.OK(p, err)
		return h, items
	case <-p.Ctx.Done():
		p.Fatal("heard nothing")
		return h, nil
	}
}

func (p *peer) hears(want verb) header {
	p.Helper()
	h, _ := p.next()
	must.Equal(p, h.verb, want)
	return h
}

// hearsData passes over asks that have been answered.
func (p *peer) hearsData() (header, []item) {
	p.Helper()
	for {
		if h, items := p.next(); h.verb == data {
			return h, items
		}
	}
}

func TestReceiverTakesNothingAfterAGapOrFromAStaleRun(t *testing.T) {
	s := mqttSite(t)
	p, in := s.peer("/to", ""), s.input(nil)
	var reading sync.WaitGroup
	var got []string
	var err error
	reading.Go(func() { got, err = in.Rest() })
	proof := p.hears(call).proof
	p.says("ask store=old round=1 proof=%d", proof)
	must.Equal(t, p.hears(answer), header{verb: answer, store: "old", round: 1})
	p.says("data store=old\n| a")
	must.Equal(t, p.hears(confirm).through, 1)

	p.says("data store=old after=2\n| c")
	p.says("data store=old after=3\n| d")
	p.hears(call)
	p.says("ask store=old last=4 round=2")
	must.Equal(t, p.hears(answer), header{verb: answer, store: "old", last: 1, through: 1, round: 2})
	must.Equal(t, in.Status(), stream.Status{Connected: true, Behind: []string{""}})
	p.says("data store=old\n| a\n| b\n| c\n| d")
	must.Equal(t, p.hears(confirm).through, 4)
	must.Equal(t, len(in.Status().Behind), 0)

	p.says("ask store=new round=3")
	p.says("ask store=new round=3 proof=%d", p.hears(call).proof)
	must.Equal(t, p.hears(answer).last, 0)
	p.says("ask store=old round=1 proof=%d", proof)
	p.hears(call)
	p.says("data store=old after=4\n| stale\nend")
	p.says("nonsense")
	p.says("data sender=stranger store=new\n| strange")
	p.says("data store=new\n| x\nend")
	must.Equal(t, p.hears(confirm), header{verb: confirm, store: "new", through: 2})
	reading.Wait()
	must.Equal(t, fmt.Sprint(got, err), "[a b c d x] EOF")
	s.Logged("begun anew")
	s.Logged("passed over a message")
}

func TestReceiverConfirmsOnlyWhatIsCommitted(t *testing.T) {
	s := mqttSite(t)
	out := s.output(resumeOf("s", nil))
	finishes := s.drain(out, outbox(1, "a", "b", "END"))
	crashed := s.input(nil)
	crashed.Hold(2)
	must.OK(t, crashed.Close(s.Ctx))
	s.input(nil).endsAfter("a", "b")
	finishes()

	// The sender crashed before it trimmed, and the receiver has gone.
	must.OK(t, out.Close(s.Ctx))
	s.drain(s.output(resumeOf("s", nil)), outbox(1, "a", "b", "END"))()
}

func TestAResetReceiverGoesOnFromTheOldestRecord(t *testing.T) {
	s := mqttSite(t)
	finishes := s.drain(s.output(resumeOf("s", nil), `protocol_version: "3.1.1"`), outbox(58, "a", "END"))
	in := s.input(nil, `protocol_version: "3.1.1"`)
	in.endsAfter("a")
	finishes()
	s.Logged("missing_from=1 missing_through=57")
}

func TestSenderKeepsToItsWindowAndOnlyAsksInSilence(t *testing.T) {
	s := mqttSite(t)
	p := s.peer("", "/to")
	const records = 100
	finishes := s.drain(s.output(resumeOf("s", nil)), outbox(1, padded(records, mqttFill)...))
	question := p.hears(ask)
	p.says("confirm store=another-run through=%d", records)
	p.says("answer store=%s round=%d", question.store, question.round+1)
	must.Equal(t, p.hears(ask).round, question.round)

	p.says("answer store=%s round=%d", question.store, question.round)
	h, _ := p.hearsData()
	must.Equal(t, h.after, 0)
	sent := 1
	for h, _ = p.next(); h.verb == data; h, _ = p.next() {
		sent++
	}
	if sent > windowBytes/mqttFill {
		t.Fatalf("%d messages were sent unconfirmed", sent)
	}
	must.Equal(t, h.after, 0)

	p.says("answer store=%s last=1 round=%d", h.store, h.round)
	_, items := p.hearsData()
	must.Equal(t, items[0].seq, 2)
	p.says("confirm store=%s through=%d", h.store, records)
	finishes()
}

func TestMQTTARecordTooLargeLeavesNoGap(t *testing.T) {
	// Mosquitto announces the first limit, and tells of the second only by refusing.
	for _, limit := range []string{"max_packet_size 1500", "message_size_limit 1500"} {
		s := mqttSite(t, limit)
		small, huge := padded(50, 100), strings.Repeat("x", 2000)
		finishes := s.drain(s.output(resumeOf("s", nil)),
			outbox(1, slices.Concat([]string{huge}, small, []string{huge, huge, "z", "END"})...))
		s.input(nil).endsAfter(append(small, "z")...)
		finishes(1, 52, 53)
		if strings.Contains(s.Logs.String(), "WARN") {
			t.Error(s.Logs)
		}
	}
}

func TestABrokerThatDropsPastItsQueueLosesNothing(t *testing.T) {
	s := mqttSite(t, "max_queued_messages 2")
	link := rig.StartProxy(t, strings.TrimPrefix(s.url, "mqtt://"))
	far := *s
	far.url = "mqtt://" + link.Addr
	payloads := padded(2000, 2000)
	finishes := s.drain(s.output(resumeOf("s", nil)), outbox(1, append(slices.Clone(payloads), "END")...))
	in := far.input(nil)
	got := connectortest.Payloads(in.Take(1))
	// Whatever the broker passes on just now is lost with the connection.
	link.Cut()
	in.Retry = true
	got = append(got, connectortest.Payloads(in.Take(len(payloads)-1))...)
	in.endsAfter()
	finishes()
	must.Equal(t, slices.Equal(got, payloads), true)
}
