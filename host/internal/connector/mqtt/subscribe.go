package mqtt

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

const (
	// resubscribeAfter is how soon a refused subscription is asked for, and reported, again.
	resubscribeAfter = 10 * time.Second
	// subscribeWithin is how long a new session's subscriptions wait for a commit. The broker queues nothing meanwhile.
	subscribeWithin = time.Second
)

// A handshake follows the subscriptions of one connection until they are settled.
//
// MQTT does not mark the end of the retained messages, nor of a backlog. So once those seen so far are committed,
// a ping is sent as a probe. All have come if no further one arrives before its answer, although the broker's window
// had room for one. A subscription is then settled.
type handshake struct {
	// known keeps the retired subscriptions for the whole connection, since messages may still be queued for them.
	known []*subscription
	// wasSettled holds those that were settled when the connection began.
	wasSettled map[*subscription]bool
	// begun is true once the subscriptions have been asked for.
	begun bool
	// unanswered maps the identifiers of SUBSCRIBE packets to what they ask for.
	unanswered map[uint16]*subscription
	refused    map[*subscription]bool
	// answers counts the SUBACKs.
	answers int
	// stuck holds the retired subscriptions that the broker would not end.
	stuck []*subscription
	// settling is true while any subscription is not settled.
	settling bool
	// events counts the SUBACKs and retained messages, after each of which more retained messages may come.
	// committedEvents counts those that are committed.
	events, committedEvents int
	// mostInFlight is the most messages that the broker has been seen to send ahead of their acknowledgement.
	mostInFlight int
	// probe is the number of the ping that is on its way, or 0. probed is how things stood when the last was sent.
	probe  uint64
	probed progress
}

type progress struct{ events, finished int }

func (h *handshake) subscribed() bool { return h.begun && len(h.unanswered)+len(h.refused) == 0 }

// hadRetained reports whether an earlier connection brought the subscription's retained messages.
func (h *handshake) hadRetained(s *subscription) bool { return h.wasSettled[s] && !s.shared }

// id is the same in every run, since queued messages keep the one that they were given.
func (s *subscription) id() int { return 1 + int(hashText(s.subscription)%wire.MaxBody) }

// subscribe asks for every subscription on every connection. That the broker has
// a session proves nothing: the connection that made it may have been cut before this point.
func (r *receiver) subscribe() {
	memory := &r.in.memory
	r.handshake = handshake{
		known: memory.subscriptions, wasSettled: map[*subscription]bool{},
		unanswered: map[uint16]*subscription{}, refused: map[*subscription]bool{},
	}
	if !r.conn.SessionPresent {
		r.restage(settled, asked)
	}
	for _, s := range memory.subscriptions {
		r.handshake.wasSettled[s] = s.stage == settled
		r.handshake.settling = r.handshake.settling || s.stage != settled
	}
	if r.conn.SessionPresent || !memory.receipts.stored.any {
		r.askAll()
		return
	}
	// A new session uses the old one's packet ids again, so the old receipts leave the store before anything comes.
	r.bareBatch().then = r.askAll
	r.retry = time.AfterFunc(subscribeWithin, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.askAll()
	})
}

func (r *receiver) askAll() {
	if r.handshake.begun {
		return
	}
	if r.handshake.begun = true; r.retry != nil {
		r.retry.Stop()
		r.retry = nil
	}
	for i, s := range r.handshake.known {
		if s.stage != retired {
			r.ask(uint16(i+1), s)
		}
	}
	// After the new ones, so that a topic that both cover has no gap.
	for i, s := range r.handshake.known {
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

// awaitSubacks ends the connection if the broker has read a SUBSCRIBE, and leaves it unanswered for connect_timeout.
func (r *receiver) awaitSubacks() {
	h, timeout := &r.handshake, r.in.client.timeout
	deadline := newDeadline(r.conn, timeout)
	defer deadline.Stop()
	for {
		select {
		case <-deadline.C:
		case <-r.conn.Done():
			return
		}
		r.mu.Lock()
		// While the pipeline is blocked, the answer may be waiting unread.
		if len(h.unanswered) > 0 && !r.crowded() && deadline.passed(h.answers) {
			first := h.unanswered[slices.Min(slices.Collect(maps.Keys(h.unanswered)))]
			r.conn.Abort(fmt.Errorf("it has not answered the subscription to %q within %v; "+
				"check the broker's log, or raise connect_timeout", first.subscription, timeout))
		}
		r.mu.Unlock()
	}
}

func (r *receiver) onSuback(p wire.Packet) error {
	h := &r.handshake
	id, reason, err := p.Suback(r.conn.Version)
	s := h.unanswered[id]
	if err != nil || s == nil {
		return wire.ErrMalformed
	}
	delete(h.unanswered, id)
	h.answers++
	if reason.Failed() {
		h.refused[s] = true
		r.refusal = fmt.Errorf("%s refused the subscription to %q: %w; "+
			"check the filter and what the broker lets this client read", r.in.client.broker, s.subscription, reason)
		if r.retry == nil {
			r.retry = time.AfterFunc(resubscribeAfter, r.askAgain)
		}
		r.noteEvent()
		return nil
	}
	delete(h.refused, s)
	h.settling = h.settling || s.stage == asked
	if byte(reason) < r.in.qos {
		r.in.env.Log.Warn("the broker granted a lower QoS than was asked for",
			"filter", s.subscription, "qos", byte(reason))
	}
	r.noteEvent()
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
		r.in.env.Log.Warn("the broker refused to end an old subscription, so its messages still come and are discarded",
			"filter", s.subscription, "cause", reason)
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
	for i, s := range r.handshake.known {
		if id := uint16(i + 1); r.handshake.refused[s] && r.handshake.unanswered[id] == nil {
			r.ask(id, s)
		}
	}
}

func (r *receiver) noteEvent() {
	if r.handshake.settling {
		r.handshake.events++
		r.batch().awaited = true
	}
}

// probe sends a ping if every event is committed, and its answer could say something new.
func (r *receiver) probe() {
	h := &r.handshake
	now := progress{h.events, r.acks.finished}
	if h.settling && h.begun && len(h.unanswered) == 0 && h.committedEvents == h.events &&
		h.probe == 0 && now != h.probed {
		h.probe, h.probed = r.conn.Ping(), now
	}
}

func (r *receiver) onPong() {
	h, memory := &r.handshake, &r.in.memory
	if h.probe == 0 || r.conn.Pongs() < h.probe {
		return
	}
	h.probe = 0
	// This many messages were in the broker's window when it answered.
	inFlight := r.acks.received - h.probed.finished
	if h.events != h.probed.events || inFlight > 0 && inFlight >= h.mostInFlight {
		h.mostInFlight = max(h.mostInFlight, inFlight)
		r.probe()
		return
	}
	h.settling = false
	memory.subscriptions = slices.DeleteFunc(slices.Clone(memory.subscriptions), func(s *subscription) bool {
		return s.stage == retired && !slices.Contains(h.stuck, s)
	})
	r.restage(asked, settled)
	for topic := range memory.live {
		delete(memory.retained, liveKey(topic))
	}
	memory.unsaved = true
}

// restage leaves out the subscriptions that the broker has refused.
func (r *receiver) restage(from, to stage) {
	for _, s := range r.in.memory.subscriptions {
		if s.stage == from && !r.handshake.refused[s] {
			s.stage, r.in.memory.unsaved = to, true
		}
	}
}
