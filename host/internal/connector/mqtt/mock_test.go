package mqtt

import (
	"net"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"

	"github.com/brume-edge/brume/internal/must"
)

// A mock is a broker with one MQTT session, for what Mosquitto never does: it can reuse the lowest free
// packet id, resend on a live connection, and withhold an answer. Its link can lose either direction.
type mock struct {
	url     string
	version wire.Version

	mu sync.Mutex
	// lowestFree is how it gives packet ids. Otherwise it counts up.
	lowestFree bool
	window     int
	// deaf loses what the client sends, and mute what it is sent, until the next connection.
	deaf, mute                       bool
	ignoresPubcomp, ignoresSubscribe bool
	// withhold is how many more of the client's messages with the payload "slow" get no answer.
	withhold int
	// heard has the payloads that the client has published, and strays counts answers to no message.
	heard  []string
	strays int

	socket              net.Conn
	session, subscribed bool
	lastID              uint16
	queued              []wire.Message
	inFlight            []*mockMessage
}

type mockMessage struct {
	wire.Message
	// received is true after its PUBREC.
	received bool
}

// mock starts one in Mosquitto's place.
func (s *site) mock(lowestFree bool, window int) *mock {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(s, err)
	m := &mock{url: "tcp://" + listener.Addr().String(), version: wire.V5, lowestFree: lowestFree, window: window}
	if s.version != "5" {
		m.version = wire.V311
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			m.cut()
			m.do(func() { m.socket, m.deaf, m.mute = socket, false, false })
			serving.Go(func() { m.serve(socket) })
		}
	})
	s.Cleanup(func() { listener.Close(); m.cut(); serving.Wait() })
	return m
}

func (m *mock) do(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *mock) is(condition func() bool) func() bool {
	return func() (yes bool) {
		m.do(func() { yes = condition() })
		return yes
	}
}

func (m *mock) idle() bool { return len(m.inFlight)+len(m.queued) == 0 }

func (m *mock) cut() {
	m.do(func() {
		if m.socket != nil {
			m.socket.Close()
			m.socket = nil
		}
	})
}

// forget loses the session, as a restart with no persistence does.
func (m *mock) forget() {
	m.cut()
	m.do(func() { m.session, m.subscribed, m.lastID, m.queued, m.inFlight = false, false, 0, nil, nil })
}

func (m *mock) publish(qos byte, payloads ...string) {
	m.do(func() {
		for _, p := range payloads {
			m.queued = append(m.queued, wire.Message{Topic: []byte("t"), Payload: []byte(p), QoS: qos})
		}
		m.fillWindow()
	})
}

func (m *mock) write(packets ...byte) {
	if m.socket != nil && !m.mute {
		_, _ = m.socket.Write(packets) // serve meets any error.
	}
}

func (m *mock) index(id uint16) int {
	return slices.IndexFunc(m.inFlight, func(f *mockMessage) bool { return f.ID == id })
}

func (m *mock) fillWindow() {
	for m.socket != nil && m.subscribed && len(m.queued) > 0 && len(m.inFlight) < m.window {
		if m.lowestFree {
			m.lastID = 0
		}
		for m.lastID++; m.lastID == 0 || m.index(m.lastID) >= 0; {
			m.lastID++
		}
		next := &mockMessage{Message: m.queued[0]}
		next.ID, m.queued, m.inFlight = m.lastID, m.queued[1:], append(m.inFlight, next)
		m.write(next.Append(nil, m.version)...)
		next.Dup = true
	}
}

func (m *mock) resend() {
	for _, f := range m.inFlight {
		if f.received {
			m.write(wire.AppendAck(nil, wire.Pubrel, f.ID)...)
		} else {
			m.write(f.Append(nil, m.version)...)
		}
	}
}

func (m *mock) serve(socket net.Conn) {
	for packets, open := wire.NewReader(socket, 0), true; open; {
		p, err := packets.Next()
		m.do(func() {
			if open = err == nil && p.Type != wire.Disconnect && m.socket == socket; open && !m.deaf {
				m.handle(p)
			} else if !open && m.socket == socket {
				m.socket = nil
			}
		})
	}
	socket.Close()
}

// answer sends a packet whose properties, which 3.1.1 lacks, come between two parts.
func (m *mock) answer(t wire.Type, before, after []byte) {
	if m.version == wire.V5 {
		before = append(slices.Clip(before), 0)
	}
	m.write(slices.Concat([]byte{byte(t) << 4, byte(len(before) + len(after))}, before, after)...)
}

func (m *mock) handle(p wire.Packet) {
	switch p.Type {
	case wire.Connect:
		present := byte(0)
		if m.session {
			present = 1
		}
		m.session = true
		m.answer(wire.Connack, []byte{present, 0}, nil)
		m.resend()
	case wire.Subscribe:
		if !m.ignoresSubscribe {
			m.subscribed = true
			m.answer(wire.Suback, p.Body[:2], []byte{2})
		}
	case wire.Pingreq:
		m.write(byte(wire.Pingresp)<<4, 0)
	case wire.Publish:
		got, _, _ := p.Message(m.version)
		if m.heard = append(m.heard, string(got.Payload)); string(got.Payload) == "slow" && m.withhold > 0 {
			m.withhold--
		} else {
			m.write(got.AppendAck(nil)...)
		}
	case wire.Pubrel:
		id, _, _ := p.Ack()
		m.write(wire.AppendAck(nil, wire.Pubcomp, id)...)
	default:
		id, _, _ := p.Ack()
		switch i := m.index(id); {
		case i < 0:
			m.strays++
		case p.Type == wire.Pubrec:
			m.inFlight[i].received = true
			m.write(wire.AppendAck(nil, wire.Pubrel, id)...)
		case p.Type == wire.Puback || !m.ignoresPubcomp:
			m.inFlight = slices.Delete(m.inFlight, i, i+1)
		}
	}
	if p.Type != wire.Pingreq {
		m.fillWindow()
	}
}
