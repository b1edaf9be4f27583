package channel

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	ledgerVersion = 2
	// maxLives is how many lives of each sender are remembered, and maxContinued how many of those that another has
	// continued.
	maxLives, maxContinued = 16, 3
	// complainEvery bounds the warnings about messages that are passed over.
	complainEvery = 10 * time.Second
)

// A ledger is what an input knows of its senders, whichever the broker.
type ledger struct {
	names []string
	log   *slog.Logger

	// mu guards the senders, which Read changes while Status and Ack look.
	mu sync.Mutex
	// senders keeps those that are no longer listed, in case they come back.
	senders map[string]*sender
	// told is the last Delivery.Partitions.
	told    []string
	items   []item
	origins stream.Origins
	// rereadTo, while a Kafka topic is read again, is the offset at which it is new to every sender.
	rereadTo int64

	complained time.Time
	passed     int
}

type sender struct {
	name   string
	listed bool
	// lives has the current one first.
	lives []*life
	// next is the Kafka offset after its last message that was dealt with.
	next int64

	// Over MQTT: called is the life that was last called and has yet to ask, and proof what
	// another life must repeat to become the current one.
	called string
	proof  uint64
}

// A life is the items that one run of a sender made. Their numbers go on from the run before.
type life struct {
	store string
	// last is the Seq of the last item that was taken, and committed that of the last that is safe.
	last, committed uint64
	// continued says that a later life follows on from it.
	ended, continued bool

	// Over MQTT: holds is the last Seq that it has spoken of, and rival says that it runs beside a later life.
	holds uint64
	rival bool
}

func (s *sender) ended() bool { return len(s.lives) > 0 && s.lives[0].ended }

// find returns nil for a life that is new.
func (s *sender) find(store string) *life {
	if i := slices.IndexFunc(s.lives, func(l *life) bool { return l.store == store }); i >= 0 {
		return s.lives[i]
	}
	return nil
}

// load returns the broker's part of a position, and whether this run reads what that one
// passed over: a sender that was not listed, or a version of the messages that was too new.
func (b *ledger) load(position []byte) (broker []byte, grown bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.senders = map[string]*sender{}
	if position != nil {
		// Version 1 lacks continued and the offsets.
		stored := byte(ledgerVersion)
		if len(position) > 0 && position[0] == 1 {
			stored = 1
		}
		r := wire.NewReader(position, stored)
		grown = r.Uint() < version
		for range r.Count() {
			s := &sender{name: r.Text(), listed: r.Bool()}
			for range r.Count() {
				l := &life{store: r.Text(), last: r.Uint(), ended: r.Bool()}
				l.continued, l.committed, s.lives = stored > 1 && r.Bool(), l.last, append(s.lives, l)
			}
			if b.senders[s.name] = s; stored > 1 {
				s.next = r.Int()
			}
		}
		if stored > 1 {
			b.rereadTo = r.Int()
		}
		if broker = r.Bytes(); r.Err() != nil || r.More() {
			return nil, false, errors.New("the stored position is from a newer Brume or another kind of input; " +
				"give this input a new name to start afresh")
		}
	}
	for _, name := range b.names {
		if b.senders[name] == nil {
			b.senders[name] = &sender{name: name}
		}
		grown = grown || !b.senders[name].listed
	}
	for name, s := range b.senders {
		_, s.listed = slices.BinarySearch(b.names, name)
	}
	return broker, grown, nil
}

func (b *ledger) position(broker []byte) []byte {
	position := wire.Uint(wire.Uint([]byte{ledgerVersion}, version), uint64(len(b.senders)))
	for _, name := range slices.Sorted(maps.Keys(b.senders)) {
		s := b.senders[name]
		position = wire.Uint(wire.Bool(wire.String(position, name), s.listed), uint64(len(s.lives)))
		for _, l := range s.lives {
			position = wire.Bool(wire.Bool(wire.Uint(wire.String(position, l.store), l.last), l.ended), l.continued)
		}
		position = wire.Int(position, s.next)
	}
	return wire.Bytes(wire.Int(position, b.rereadTo), broker)
}

// open reads a message. It returns a nil sender for one that must be passed over, which it reports.
func (b *ledger) open(message []byte, from record.Origin) (s *sender, h header, items []item) {
	h, body, err := parseHeader(message)
	switch s = b.senders[h.sender]; {
	case err != nil:
	case h.store == "" || h.verb != data && h.verb != ask:
		err = errDamaged
	case s == nil || !s.listed:
		err = fmt.Errorf("its sender %q is not among this input's senders, %q; "+
			"list it, or correct the other side's sender", h.sender, b.names)
	default:
		clear(b.items)
		if b.items, err = decodeItems(b.items[:0], h, body, &b.origins); err == nil {
			return s, h, b.items
		}
	}
	if b.passed++; time.Since(b.complained) >= complainEvery {
		b.complained = time.Now()
		b.log.Warn("passed over a message", "at", from.String(), "cause", err, "so_far", b.passed)
	}
	return nil, h, nil
}

// reached returns how far the items go that a message of a new life could follow on from.
func (s *sender) reached(h header) (last uint64) {
	if before := s.find(h.follows); before != nil {
		return before.last
	}
	for _, l := range s.lives { // It may follow one that is forgotten.
		last = max(last, l.last)
	}
	return last
}

// begin makes a new life the current one. Its last is short of the message's after if items are missing between them.
func (b *ledger) begin(s *sender, h header) *life {
	l, before := &life{store: h.store, last: min(h.after, s.reached(h))}, s.find(h.follows)
	switch {
	case h.after > l.last || s.reached(header{}) == 0:
	case h.after == 0:
		b.log.Warn("a sender has begun anew, with fresh state",
			"sender", s.name, "store", h.store, "was", s.lives[0].store)
	case before == nil || before.continued || before.last > h.after:
		b.log.Warn("a sender goes on from an older copy of its state, and its records count as new; "+
			"if it is a clone that runs beside the original, give it a sender name of its own",
			"sender", s.name, "after", h.after)
	}
	if before != nil {
		before.continued = true
	}
	s.promote(l)
	return l
}

// promote makes a life the current one, and forgets the oldest.
func (s *sender) promote(current *life) {
	continued := 0
	others := slices.DeleteFunc(s.lives, func(l *life) bool {
		if l != current && l.continued {
			continued++
		}
		return l == current || l.continued && continued > maxContinued
	})
	s.lives = slices.Insert(others[:min(len(others), maxLives-1)], 0, current)
}

// skip gives up on the items through a Seq, which can no longer be had.
func (b *ledger) skip(s *sender, l *life, through uint64, why string) {
	b.log.Warn("going on from a sender's oldest record: "+why,
		"sender", s.name, "missing_from", l.last+1, "missing_through", through)
	l.last, l.ended = through, false
}

// live returns the senders that have not ended.
func (b *ledger) live() []string {
	return slices.DeleteFunc(slices.Clone(b.names), func(name string) bool {
		return b.senders[name] != nil && b.senders[name].ended()
	})
}

// roll returns a delivery if the live senders have changed. It has no records, since a
// sender must hold the watermark back until the last of its own have been through the engine.
func (b *ledger) roll() (d stream.Delivery, changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	live := b.live()
	changed = b.told == nil || !slices.Equal(live, b.told)
	b.told = live
	return stream.Delivery{Partitions: live}, changed
}
