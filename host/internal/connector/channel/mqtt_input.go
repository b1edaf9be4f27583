package channel

import (
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/connector/mqtt"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// lingerFor is how long senders that ended in an earlier run have to say that there is more.
const lingerFor = 2 * time.Second

// An mqttInput takes each sender's items in order, and confirms them once they are committed.
type mqttInput struct {
	*senderTable
	route  route
	resume stream.Resume
	link   atomic.Pointer[mqtt.Connection]
	inbox  inbox
	// wake is signalled by a message and by a commit.
	wake chan struct{}
	// linger is how long after connecting the input may not end, and lingerUntil when that is over.
	linger      time.Duration
	lingerUntil time.Time
}

func (in *mqttInput) Traits() stream.Traits { return stream.Traits{Channel: true} }

func (in *mqttInput) Start(resume stream.Resume) error {
	in.resume = resume
	if _, _, err := in.load(resume.Position); err != nil {
		return err
	}
	if len(in.live()) < len(in.names) {
		in.linger = lingerFor
	}
	return nil
}

func (in *mqttInput) Read(ctx context.Context) (stream.Delivery, error) {
	if d, changed := in.changedSenders(); changed {
		return d, nil
	}
	link, err := in.connect(ctx)
	for err == nil {
		if d := in.collect(link); d.Position != nil {
			return d, nil
		}
		var lingered <-chan time.Time
		switch left := time.Until(in.lingerUntil); {
		case !in.inbox.empty():
			err = ctx.Err()
			continue
		case len(in.reported) > 0 || !in.settled():
		case left > 0:
			lingered = time.After(left)
		default:
			return stream.Delivery{}, in.end(ctx, link)
		}
		select {
		case <-in.wake:
		case <-lingered:
		case <-link.Done():
			err = link.Err()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return stream.Delivery{}, err
}

func (in *mqttInput) connect(ctx context.Context) (*mqtt.Connection, error) {
	if link := in.link.Load(); link != nil && link.Err() == nil {
		return link, nil
	}
	in.hangUp(ctx)
	link, err := in.route.dialer.Dial(ctx, in.resume, in.route.topic(), maxMessage, func(message []byte) {
		in.inbox.put(message)
		chans.Nudge(in.wake)
	})
	if err != nil {
		return nil, err
	}
	for i, name := range in.names {
		s := in.senders[name]
		s.called, s.proof = "", nonce()
		message := header{verb: call, proof: s.proof}.append(nil)
		if i > 0 {
			link.Send(in.route.replyTopic(name), message)
		} else if err := link.Deliver(ctx, in.route.replyTopic(name), message, false); err != nil {
			// It shows a lack of permission.
			link.Close(ctx)
			return nil, err
		}
	}
	in.lingerUntil = time.Now().Add(in.linger)
	in.link.Store(link)
	return link, nil
}

// collect goes through the inbox. The delivery has no Position if nothing came of it.
func (in *mqttInput) collect(link *mqtt.Connection) stream.Delivery {
	in.mu.Lock()
	defer in.mu.Unlock()
	type mark struct {
		sender string
		last   uint64
	}
	moved, b := map[*run]mark{}, newBatch()
	origin := record.Origin{Source: &record.Source{Name: in.route.topic()}}
	for size := 0; size < stream.MaxBytes && len(b.carried) < stream.MaxMessages; {
		message, ok := in.inbox.next()
		if !ok {
			break
		}
		size += len(message) + inboxOverhead
		s, h, items := in.open(message, origin)
		if s == nil {
			continue
		}
		r := s.find(h.store)
		switch {
		case r != nil && (r == s.runs[0] || r.concurrent):
		case h.verb != ask || h.proof != s.proof:
			// Only a sender that is running now can know the proof, so no stale message changes the run.
			r = nil
		default:
			r = in.admit(s, r, h)
			moved[r] = mark{s.name, r.last}
		}
		if r == nil || h.verb == data && h.after > r.last {
			if h.verb == ask || s.called != h.store {
				s.called = h.store
				link.Send(in.route.replyTopic(s.name), header{verb: call, store: h.store, proof: s.proof}.append(nil))
			}
			continue
		}
		before := r.last
		if h.verb == ask {
			in.answer(link, s, r, h)
		} else {
			b.take(r, items)
		}
		if r.last != before {
			moved[r] = mark{s.name, r.last}
		}
	}
	d := b.seal(nil)
	if len(moved) == 0 {
		d.Release()
		return stream.Delivery{}
	}
	d.Position = in.position(nil)
	d.Ack = func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		for r, m := range moved {
			if r.committed = m.last; m.last == 0 {
				continue
			}
			if link := in.link.Load(); link != nil {
				link.Send(in.route.replyTopic(m.sender), r.confirmation())
			}
		}
		chans.Nudge(in.wake)
	}
	return d
}

// admit makes a run that has given proof the current one. known is nil for a new run.
func (in *mqttInput) admit(s *sender, known *run, h header) *run {
	if s.proof = nonce(); known == nil {
		return in.begin(s, h)
	}
	in.log.Warn("a sender has gone back to an earlier state; if that repeats, two copies have the same sender name",
		"sender", s.name, "store", h.store)
	// Two clones would otherwise take turns to shut each other out.
	known.concurrent = true
	s.promote(known)
	return known
}

func (r *run) confirmation() []byte {
	return header{verb: confirm, store: r.store, through: r.committed}.append(nil)
}

func (in *mqttInput) answer(link *mqtt.Connection, s *sender, r *run, h header) {
	if h.after > r.last {
		in.skip(s, r, h.after,
			"it has dropped the earlier ones as confirmed, so this input's state was reset or put back")
	}
	s.called, r.holds = "", h.last
	link.Send(in.route.replyTopic(s.name), header{
		verb: answer, store: r.store, last: r.last, through: r.committed, round: h.round,
	}.append(nil))
}

// owes reports whether a sender is known to hold items that have not been taken.
func (s *sender) owes() bool { return len(s.runs) > 0 && s.runs[0].holds > s.runs[0].last }

// settled reports whether senders that have all ended have nothing more, and all is committed.
func (in *mqttInput) settled() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return !slices.ContainsFunc(in.names, func(name string) bool {
		s := in.senders[name]
		return s.owes() || s.runs[0].committed < s.runs[0].last
	})
}

// end has the broker retain the last confirmations, for a sender that is away just now.
func (in *mqttInput) end(ctx context.Context, link *mqtt.Connection) error {
	for _, name := range in.names {
		in.mu.Lock()
		message := in.senders[name].runs[0].confirmation()
		in.mu.Unlock()
		if err := link.Deliver(ctx, in.route.replyTopic(name), message, true); err != nil {
			return err
		}
	}
	return io.EOF
}

func (in *mqttInput) Status() stream.Status {
	link := in.link.Load()
	in.mu.Lock()
	defer in.mu.Unlock()
	status := stream.Status{Connected: link != nil && link.Err() == nil, Behind: in.live()}
	if in.inbox.empty() { // Or what is unread may be any sender's.
		status.Behind = slices.DeleteFunc(status.Behind, func(name string) bool {
			return in.senders[name] == nil || !in.senders[name].owes()
		})
	}
	return status
}

func (in *mqttInput) Close(ctx context.Context) error {
	in.hangUp(ctx)
	return nil
}

func (in *mqttInput) hangUp(ctx context.Context) {
	if link := in.link.Swap(nil); link != nil {
		link.Close(ctx)
	}
}
