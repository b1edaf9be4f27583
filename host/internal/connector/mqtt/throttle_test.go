package mqtt

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/rig"

	"github.com/brume-edge/brume/internal/must"
)

func TestAWithheldAcknowledgementLeadsToAResend(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"5", "3.1.1"} {
		for qos := 1; qos <= 2; qos++ {
			s := newMockSite(t, version)
			m := s.mock(false, 1)
			m.do(func() { m.withhold = 1 })
			out := s.output(fmt.Sprintf("topic: t, qos: %d, ack_timeout: 400ms, urls: ['%s']", qos, m.url))
			records := outgoing("a", "slow", "b")
			progress, err := out.Write(s.Ctx, records)
			must.Fail(s, err, "has not acknowledged", `"t"`, "400ms", "max_rate")
			if progress.Through != 10 {
				t.Fatalf("%+v", progress)
			}
			s.Expect(s.drain(out, records[1:]))
			m.do(func() { s.Expect(m.heard, "a", "slow", "b", "slow", "b") })
		}
	}
}

func TestASlowLinkIsNotTakenForAWithheldAcknowledgement(t *testing.T) {
	t.Parallel()
	s := newSite(t, "5", config())
	s.link.SetDistance(rig.Distance{
		Delay: 400 * time.Millisecond, Far: func([]byte) (up, down io.Writer) { return io.Discard, io.Discard },
	})
	_, err := s.output("topic: t, ack_timeout: 200ms").Write(s.Ctx, outgoing("a"))
	must.OK(s, err)
}

func TestALinkGivesUpOnAWithheldAcknowledgement(t *testing.T) {
	s := newMockSite(t, "5")
	m := s.mock(false, 1)
	m.do(func() { m.withhold = 1 })
	dialer, err := NewDialer(m.url, "", "", wire.V5, nil, s.Env)
	must.OK(s, err)
	link, err := dialer.Dial(s.Ctx, stream.Resume{}, "t", 0, func([]byte) {})
	must.OK(s, err)
	defer link.Close(context.Background())
	link.ackTimeout = 40 * time.Millisecond
	must.Fail(s, link.Deliver(s.Ctx, "t", []byte("slow"), false), "has not acknowledged")
}

func TestOutputKeepsToItsRate(t *testing.T) {
	s := newMockSite(t, "5")
	m := s.mock(false, 1)
	out := s.output("topic: t, max_rate: 200, urls: ['" + m.url + "']")
	if most := out.(stream.Limiter).MaxRecords(); most != 200 {
		t.Errorf("it takes %d records at a time", most)
	}
	// A busy machine only makes it slower.
	began := time.Now()
	s.Expect(s.drain(out, outgoing(numbers(20)...)))
	s.Expect(s.drain(out, outgoing(numbers(22)...)))
	if took := time.Since(began); took < 200*time.Millisecond {
		t.Errorf("42 messages left in %v", took)
	}
	m.do(func() { s.Expect(m.heard, append(numbers(20), numbers(22)...)...) })
}
