package mqtt

import (
	"context"
	"sync"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

// A sender is one connection of an output.
type sender struct {
	conn *wire.Conn
	// slots holds what is known of the messages in flight. The one at index i has the packet identifier i+1.
	slots   []slot
	packets []byte
	running sync.WaitGroup
	// ready wakes Write.
	ready chan struct{}

	// mu guards slots and ended.
	mu    sync.Mutex
	ended bool
}

// A slot is free, or awaits a packet of some type, or holds the broker's final answer to a message.
type slot struct {
	awaits wire.Type
	reason wire.Reason
	// ping is the one whose answer shows that a QoS 0 message has arrived.
	ping uint64
}

func startSender(conn *wire.Conn, maxInFlight int) *sender {
	s := &sender{conn: conn, slots: make([]slot, min(maxInFlight, conn.ReceiveMaximum)), ready: make(chan struct{}, 1)}
	s.running.Go(s.run)
	return s
}

func (s *sender) run() {
	for ended := false; !ended; {
		p, err := s.conn.Next()
		s.mu.Lock()
		switch {
		case err != nil, p.Type == wire.Pingresp:
		case p.Type == wire.Publish, p.Type == wire.Pubrel:
			err = s.conn.Dismiss(p)
		default:
			err = s.onAck(p)
		}
		if ended = err != nil; ended {
			s.conn.Abort(err)
			s.ended = true
		}
		s.mu.Unlock()
		if ended || !s.conn.Ready() {
			chans.Nudge(s.ready)
		}
	}
}

func (s *sender) onAck(p wire.Packet) error {
	id, reason, err := p.Ack()
	if err != nil || id == 0 || int(id) > len(s.slots) {
		return wire.ErrMalformed
	}
	slot := &s.slots[id-1]
	if slot.awaits == 0 || slot.awaits != p.Type {
		return wire.ErrMalformed
	}
	slot.awaits, slot.reason = 0, max(slot.reason, reason)
	// Mosquitto passes a QoS 2 message on only at its PUBREL, so PUBREC is not yet delivery.
	if p.Type == wire.Pubrec && !reason.Failed() {
		slot.awaits = wire.Pubcomp
		var packet [4]byte
		s.conn.Send(wire.AppendAck(packet[:0], wire.Pubrel, id))
	}
	return nil
}

func (s *sender) close(ctx context.Context) {
	s.conn.Close(ctx)
	s.running.Wait()
}
