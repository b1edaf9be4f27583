package mqtt

import (
	"fmt"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/connect/mqtt/wire"
)

// resubscribeAfter is how soon a refused subscription is asked for, and reported, again.
const resubscribeAfter = 10 * time.Second

// A handshake follows the subscriptions of one connection until they are settled.
//
// MQTT does not mark the end of the retained messages, nor of a backlog. So once
// those seen so far are committed, a ping is sent as a probe. If its answer comes
// before any more of them, they have ended.
type handshake struct {
	// known keeps the retired subscriptions for the whole connection, for the sake of any straggler.
	known []*subscription
	// unanswered maps the identifiers of SUBSCRIBE packets to what they ask for.
	unanswered map[uint16]*subscription
	refused    map[*subscription]bool
	// stuck holds the retired subscriptions that the broker would not end.
	stuck []*subscription
	// settling is true while any subscription is not settled.
	settling bool
	// stirs counts the packets that show that more may come.
	stirs int
	// probe is the number of the ping that was sent when stirs was probedAt, or 0.
	probe    uint64
	probedAt int
}

func (h *handshake) subscribed() bool { return len(h.unanswered)+len(h.refused) == 0 }

// id is the same in every run, since queued messages keep the one that they were given.
func (s *subscription) id() int { return 1 + int(hashText(s.subscription)%wire.MaxBody) }

// subscribe asks for every subscription on every connection. That the broker has
// a session proves nothing: the connection that made it may have been cut before this point.
func (r *receiver) subscribe() {
	memory := &r.in.memory
	r.handshake = handshake{known: memory.subscriptions, unanswered: map[uint16]*subscription{}, refused: map[*subscription]bool{}}
	if !r.conn.SessionPresent {
		clear(memory.unreleased)
		r.restage(settled, asked)
	}
	for i, s := range memory.subscriptions {
		r.handshake.settling = r.handshake.settling || s.stage != settled
		if s.stage != retired {
			r.ask(uint16(i+1), s)
		}
	}
	// After the new ones, so that a topic that both cover has no gap.
	for i, s := range memory.subscriptions {
		if s.stage == retired {
			r.conn.Unsubscribe(uint16(i+1), s.subscription)
		}
	}
}

func (r *receiver) ask(packetID uint16, s *subscription) {
	request := wire.Subscription{Filter: s.subscription, QoS: r.in.qos}
	if r.in.skipRetained {
		request.Retained = wire.SendNoRetained
	} else if s.stage == settled {
		request.Retained = wire.SendRetainedIfNew
	}
	if r.conn.SubscriptionIDs && len(r.in.filters) > 1 {
		request.ID = s.id()
	}
	r.handshake.unanswered[packetID] = s
	r.conn.Subscribe(packetID, request)
}

func (r *receiver) onSuback(p wire.Packet) error {
	h := &r.handshake
	id, reason, err := p.Suback(r.conn.Version)
	s := h.unanswered[id]
	if err != nil || s == nil {
		return wire.ErrMalformed
	}
	delete(h.unanswered, id)
	if reason.Failed() {
		h.refused[s] = true
		r.refusal = fmt.Errorf("%s refused the subscription to %q: %w; check the filter and what the broker lets this client read", r.in.client.broker, s.subscription, reason)
		if r.retry == nil {
			r.retry = time.AfterFunc(resubscribeAfter, r.askAgain)
		}
		return nil
	}
	delete(h.refused, s)
	if byte(reason) < r.in.qos {
		r.in.env.Log.Warn("the broker granted a lower QoS than was asked for", "filter", s.subscription, "qos", byte(reason))
	}
	r.stir()
	return nil
}

// onUnsuback keeps a subscription that the broker still has, so that its messages go on being discarded.
func (r *receiver) onUnsuback(p wire.Packet) error {
	if r.conn.Version != wire.V5 {
		return nil
	}
	h := &r.handshake
	id, reason, err := p.Suback(wire.V5)
	if err != nil || id == 0 || int(id) > len(h.known) {
		return wire.ErrMalformed
	}
	if s := h.known[id-1]; reason.Failed() && !slices.Contains(h.stuck, s) {
		h.stuck = append(h.stuck, s)
		r.in.env.Log.Warn("the broker refused to end an old subscription, so its messages still come and are discarded", "filter", s.subscription, "cause", reason)
	}
	return nil
}

// askAgain keeps the connection, so that the other filters flow and repeat nothing.
func (r *receiver) askAgain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.retry = nil; r.closing {
		return
	}
	for i, s := range r.in.memory.subscriptions {
		if id := uint16(i + 1); r.handshake.refused[s] && r.handshake.unanswered[id] == nil {
			r.ask(id, s)
		}
	}
}

func (r *receiver) stir() {
	if r.handshake.settling {
		r.handshake.stirs++
		r.batch().probe = true
	}
}

// probe is called when everything up to the given count of stirs is committed and acknowledged.
func (r *receiver) probe(stirs int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if h := &r.handshake; h.stirs == stirs && h.subscribed() {
		h.probe, h.probedAt = r.conn.Ping(), stirs
	}
}

func (r *receiver) onPong() {
	h, memory := &r.handshake, &r.in.memory
	if !h.settling || h.probe == 0 || r.conn.Pongs() < h.probe || h.stirs != h.probedAt {
		return
	}
	h.settling = false
	memory.subscriptions = slices.DeleteFunc(slices.Clone(memory.subscriptions), func(s *subscription) bool {
		return s.stage == retired && !slices.Contains(h.stuck, s)
	})
	r.restage(asked, settled)
	memory.unsaved = true
}

func (r *receiver) restage(from, to stage) {
	for _, s := range r.in.memory.subscriptions {
		if s.stage == from {
			s.stage, r.in.memory.unsaved = to, true
		}
	}
}
