package ua

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// maxPerMessage is how many changes a server is asked to put into one message.
	maxPerMessage = 10_000
	// maxChanges bounds those of a server that pays no heed to that.
	maxChanges = 1 << 20
	// maxRepublish is how many lost messages are asked for again. One request is open at a time, so few can be lost.
	maxRepublish = 16

	dataChange, statusChange = 811, 820
)

// A Subscription has the server queue the changes of some variables, until they are fetched. See Part 4, 5.13.
type Subscription struct {
	session *Session
	id      uint32
	// KeepAlive is the longest that the server lets Fetch wait.
	KeepAlive time.Duration
	// next is the sequence number of the message that is due, and unacknowledged has those that came.
	next           uint32
	unacknowledged []uint32
}

// Subscribe makes a subscription that sends changes at that interval, and a sign of life about every second.
func (s *Session) Subscribe(ctx context.Context, interval time.Duration) (*Subscription, error) {
	const enabled, priority = 1, 0
	r, err := s.call(ctx, createSubscription, writer{}.millis(interval).count(int(Lifetime/interval)).
		count(max(int(time.Second/interval), 1)).count(maxPerMessage).u8(enabled).u8(priority))
	if err != nil {
		return nil, fmt.Errorf("the server refused a subscription: %w", err)
	}
	id, interval, _, keepAliveCount := r.u32(), r.millis(), r.u32(), r.u32()
	keepAlive := time.Duration(min(float64(interval)*float64(max(keepAliveCount, 1)), float64(time.Hour)))
	return &Subscription{session: s, id: id, KeepAlive: keepAlive, next: 1}, r.err
}

// An Item is a variable to monitor.
type Item struct {
	Node NodeID
	// Handle comes back with each of its changes.
	Handle uint32

	// Monitor sets the rest.
	Status        Status
	ID, QueueSize uint32
}

// Monitor adds items, each of which then reports its present value. A full queue drops its oldest change.
func (s *Subscription) Monitor(ctx context.Context, items []Item, sampling time.Duration, queueSize int) error {
	const reporting, discardOldest = 2, 1
	for part := range slices.Chunk(items, s.session.maxMonitor) {
		request := writer{}.u32(s.id).u32(bothTimestamps).count(len(part))
		for _, item := range part {
			request = request.valueOf(item.Node).u32(reporting).
				u32(item.Handle).millis(sampling).noObject().count(queueSize).u8(discardOldest)
		}
		r, err := s.session.call(ctx, createMonitoredItems, request)
		if err != nil {
			return fmt.Errorf("the server refused to monitor the tags: %w", err)
		}
		if r.count() != len(part) {
			return errMalformed
		}
		for i := range part {
			part[i].Status, part[i].ID, _, part[i].QueueSize = r.status(), r.u32(), r.millis(), r.u32()
			r.object()
		}
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

// Remove deletes items by their ID.
func (s *Subscription) Remove(ctx context.Context, ids []uint32) error {
	for part := range slices.Chunk(ids, s.session.maxMonitor) {
		request := writer{}.u32(s.id).count(len(part))
		for _, id := range part {
			request = request.u32(id)
		}
		if _, err := s.session.call(ctx, deleteMonitoredItems, request); err != nil {
			return err
		}
	}
	return nil
}

// A Change is a new value of an item. Its ServerTime is that of its message, if it had none.
type Change struct {
	Handle uint32
	Value
}

// A Message is what Fetch returns.
type Message struct {
	Changes []Change
	// More says that the server has further changes ready.
	More bool
}

// Fetch waits for the next changes, or a sign of life. It includes any that a broken connection swallowed.
// If it fails while the session is still Connected, the subscription is lost.
func (s *Subscription) Fetch(ctx context.Context) (m Message, err error) {
	request := writer{}.count(len(s.unacknowledged))
	for _, sequence := range s.unacknowledged {
		request = request.u32(s.id).u32(sequence)
	}
	r, err := s.session.channel.call(ctx, publish, s.session.token, request, s.KeepAlive)
	if err != nil {
		return m, err
	}
	r.u32() // The subscription, and the messages that the server could send again.
	r.each(func() { r.u32() })
	m.More = r.u8() != 0
	sequence, came := r.u32(), []uint32(nil)
	if r.err != nil {
		return m, r.err
	}
	// A sign of life has the number of the next message.
	next := s.next
	for ; int32(sequence-next) > 0; next = following(next) {
		if came = append(came, next); len(came) > maxRepublish {
			return m, fmt.Errorf("the server skipped from message %d to %d", s.next, sequence)
		}
		if err := s.fetchAgain(ctx, next, &m); err != nil {
			return m, fmt.Errorf("the server cannot repeat a lost message: %w", err)
		}
	}
	notified, err := m.read(r)
	if err != nil {
		return m, err
	}
	if notified {
		came, next = append(came, sequence), following(sequence)
	}
	s.unacknowledged, s.next = came, next
	return m, nil
}

func following(sequence uint32) uint32 { return sequence%math.MaxUint32 + 1 }

func (s *Subscription) fetchAgain(ctx context.Context, sequence uint32, m *Message) error {
	r, err := s.session.call(ctx, republish, writer{}.u32(s.id).u32(sequence))
	if err != nil {
		return err
	}
	if r.u32() != sequence {
		return errMalformed
	}
	_, err = m.read(r)
	return err
}

// read adds a NotificationMessage, from after its sequence number. notified is false for a sign of life.
func (m *Message) read(r *reader) (notified bool, err error) {
	sent, values := r.time(), valueReader{}
	r.each(func() {
		kind, body := r.object()
		notified, values.reader = true, &reader{rest: body}
		switch kind {
		case Standard(statusChange):
			r.err = fmt.Errorf("the server ended the subscription: %w", values.status())
		case Standard(dataChange):
			values.each(func() {
				change := Change{values.u32(), values.value()}
				change.ServerTime = cmp.Or(change.ServerTime, sent)
				if m.Changes = append(m.Changes, change); len(m.Changes) > maxChanges {
					values.err = errTooLarge
				}
			})
			r.err = cmp.Or(r.err, values.err)
		}
	})
	return notified, r.err
}
