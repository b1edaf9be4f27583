package mqtt

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/rig"

	"github.com/brume-edge/brume/internal/must"
)

// script puts a broker of its own in Mosquitto's place, for what the protocol allows and Mosquitto never does.
// It takes one connection, answers its CONNECT with greeting, and agrees to all but an UNSUBSCRIBE.
// It returns its URL, and notes each answer that it gets.
func (s *site) script(greeting string) (url string, heard *rig.Capture) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(s, err)
	heard = &rig.Capture{}
	var serving sync.WaitGroup
	serving.Go(func() {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		defer socket.Close()
		for packets := wire.NewReader(socket, 0); err == nil; {
			var p wire.Packet
			if p, err = packets.Next(); err != nil || p.Type == wire.Disconnect {
				return
			}
			var reply []byte
			switch p.Type {
			case wire.Connect:
				reply = []byte(greeting)
			case wire.Subscribe:
				reply = []byte{0x90, 4, p.Body[0], p.Body[1], 0, 1}
			case wire.Unsubscribe:
				reply = []byte{0xb0, 4, p.Body[0], p.Body[1], 0, byte(wire.NotAuthorized)}
			case wire.Pingreq:
				reply = []byte{0xd0, 0}
			case wire.Publish:
				m, _, _ := p.Message(wire.V5)
				reply = m.AppendAck(nil)
			case wire.Pubrec:
				reply = []byte{0x62, 2, p.Body[0], p.Body[1]}
				fallthrough
			default:
				fmt.Fprintf(heard, "%d:%x ", p.Type, p.Body)
			}
			_, err = socket.Write(reply)
		}
	})
	s.Cleanup(func() { listener.Close(); serving.Wait() })
	return "tcp://" + listener.Addr().String(), heard
}

// Some brokers subscribe every client to topics of their own choice (MQTT 5, section 4.5).
func TestMessagesThatNobodyAskedForAreAcknowledged(t *testing.T) {
	s := newSite(t, "5", config())
	greeting := []byte("\x20\x03\x00\x00\x00")
	for qos := range byte(3) {
		greeting = (&wire.Message{Topic: []byte("news"), QoS: qos, ID: uint16(qos)}).Append(greeting, wire.V5)
	}
	const answers = "4:0001 5:0002 7:0002 "

	url, heard := s.script(string(greeting))
	out := s.output("topic: t, urls: ['" + url + "']")
	_, err := out.Write(s.Ctx, outgoing("a"))
	must.OK(s, err)
	s.Until("the output has answered", func() bool { return heard.String() == answers })

	url, heard = s.script(string(greeting))
	dialer, err := NewDialer(url, "", "", wire.V5, nil, s.Env)
	must.OK(s, err)
	link, err := dialer.Dial(s.Ctx, stream.Resume{}, "t", 0, func([]byte) {})
	must.OK(s, err)
	defer link.Close(context.Background())
	s.Until("the link has answered", func() bool { return heard.String() == answers })
}

func TestAShorterSessionExpiryIsReported(t *testing.T) {
	s := newSite(t, "5", config())
	const anHour = "\x20\x08\x00\x00\x05\x11\x00\x00\x0e\x10"
	url, _ := s.script(anHour)
	s.run(newStore(), "topics: [t], session_expiry: 1h, urls: ['"+url+"']").Stop()
	if strings.Contains(s.Logs.String(), "WARN") {
		t.Fatalf("it warned of the limit that it asked for:\n%s", s.Logs)
	}
	url, _ = s.script(anHour)
	s.run(newStore(), "topics: [t], urls: ['"+url+"']").Stop()
	s.Logged("WARN", "session_expiry", "limit=1h0m0s")
}

func TestALostSessionIsReported(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := newStore()
		s.run(store, "topics: [t]").Stop()
		s.run(store, "topics: [t]").Stop()
		if strings.Contains(s.Logs.String(), "WARN") {
			s.Fatalf("it warned of a session that was kept:\n%s", s.Logs)
		}
		must.OK(s, s.broker.Restart())
		s.run(store, "topics: [t]").Stop()
		s.Logged("WARN", "lost the MQTT session")
	})
}

func TestASubscriptionThatCannotBeEndedIsRemembered(t *testing.T) {
	s := newSite(t, "5", config())
	store := newStore()
	s.run(store, "topics: [old]").Stop()
	url, _ := s.script("\x20\x03\x01\x00\x00")
	s.run(store, "topics: [new], urls: ['"+url+"']").Stop()
	s.Logged("refused to end", "filter=old", "not authorized")
	stored, err := decodePosition(store.Position)
	must.OK(s, err)
	if !slices.ContainsFunc(stored.subscriptions, func(s *subscription) bool {
		return s.subscription == "old" && s.stage == retired
	}) {
		t.Error("the old filter is forgotten, so the next run would take its messages for errors")
	}
}
