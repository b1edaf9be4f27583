package channel

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/stream"
	"github.com/brume-edge/brume/host/internal/wire"
)

const (
	ledgerVersion = 1
	// maxLives is how many lives of each sender are remembered.
	maxLives = 16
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

	complained time.Time
	passed     int
}

type sender struct {
	name   string
	listed bool
	// lives has the current one first.
	lives []*life

	// Over MQTT: called is the life that was last called and has yet to ask, proof what
	// another life must repeat to become the current one, and holds the last Seq that it has spoken of.
	called       string
	proof, holds uint64
}

// A life is a sender from one reset of its state to the next.
type life struct {
	store string
	// last is the Seq of the last item that was taken, and committed that of the last that is safe.
	last, committed uint64
	ended           bool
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
		r := wire.NewReader(position, ledgerVersion)
		grown = r.Uint() < version
		for range r.Count() {
			s := &sender{name: r.Text(), listed: r.Bool()}
			for range r.Count() {
				l := &life{store: r.Text(), last: r.Uint(), ended: r.Bool()}
				l.committed, s.lives = l.last, append(s.lives, l)
			}
			b.senders[s.name] = s
		}
		if broker = r.Bytes(); r.Err() != nil || r.More() {
			return nil, false, errors.New("the stored position is from a newer Brume or another kind of input; give this input a new name to start afresh")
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
			position = wire.Bool(wire.Uint(wire.String(position, l.store), l.last), l.ended)
		}
	}
	return wire.Bytes(position, broker)
}

// open reads a message. It returns a nil sender for one that must be passed over, which it reports.
func (b *ledger) open(message []byte, from record.Origin) (s *sender, h header, items []item) {
	h, body, err := parseHeader(message)
	switch s = b.senders[h.sender]; {
	case err != nil:
	case h.store == "" || h.verb != data && h.verb != ask:
		err = errDamaged
	case s == nil || !s.listed:
		err = fmt.Errorf("its sender %q is not among this input's senders, %q; list it, or correct the other side's sender", h.sender, b.names)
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

// adopt makes a life the current one.
func (b *ledger) adopt(s *sender, store string) *life {
	l := s.find(store)
	if l != nil {
		b.log.Warn("a sender has gone back to an earlier state; if that repeats, two copies have the same sender name", "sender", s.name, "store", store)
	} else if l = (&life{store: store}); len(s.lives) > 0 {
		b.log.Warn("a sender has begun anew, with fresh state", "sender", s.name, "store", store, "was", s.lives[0].store)
	}
	s.lives = slices.Insert(slices.DeleteFunc(s.lives, func(other *life) bool { return other == l }), 0, l)
	s.lives = s.lives[:min(len(s.lives), maxLives)]
	return l
}

// skip gives up on the items through a Seq, which can no longer be had.
func (b *ledger) skip(s *sender, l *life, through uint64, why string) {
	b.log.Warn("going on from a sender's oldest record: "+why, "sender", s.name, "missing_from", l.last+1, "missing_through", through)
	l.last, l.ended = through, false
}

// live returns the senders that have not ended.
func (b *ledger) live() []string {
	return slices.DeleteFunc(slices.Clone(b.names), func(name string) bool { return b.senders[name] != nil && b.senders[name].ended() })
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
