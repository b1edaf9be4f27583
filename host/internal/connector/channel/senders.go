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
	positionVersion = 2
	// maxRuns is how many runs of each sender are remembered, and maxContinued how many of those that another has
	// continued.
	maxRuns, maxContinued = 16, 3
	// warnEvery bounds the warnings about messages that are passed over.
	warnEvery = 10 * time.Second
)

// A senderTable is what an input knows of its senders, whichever the broker.
type senderTable struct {
	names []string
	log   *slog.Logger

	// mu guards the senders, which Read changes while Status and Ack look.
	mu sync.Mutex
	// senders keeps those that are no longer listed, in case they come back.
	senders map[string]*sender
	// reported is the last Delivery.Partitions.
	reported []string
	items    []item
	origins  stream.Origins
	// rereadTo, while a Kafka topic is read again, is the offset at which it is new to every sender.
	rereadTo int64

	lastWarning time.Time
	passed      int
}

type sender struct {
	name   string
	listed bool
	// runs has the current one first.
	runs []*run
	// next is the Kafka offset after its last message that was dealt with.
	next int64

	// Over MQTT: called is the run that was last called and has yet to ask, and proof what
	// another run must repeat to become the current one.
	called string
	proof  uint64
}

// A run is what an input knows of one start of a sender. The numbers of its items go on from the run before.
type run struct {
	store string
	// last is the Seq of the last item that was taken, and committed that of the last that is safe.
	last, committed uint64
	// continued says that a later run follows on from it.
	ended, continued bool

	// Over MQTT: holds is the last Seq that it has said it holds. concurrent says that a later run is active too.
	holds      uint64
	concurrent bool
}

func (s *sender) ended() bool { return len(s.runs) > 0 && s.runs[0].ended }

// find returns nil for a run that is new.
func (s *sender) find(store string) *run {
	if i := slices.IndexFunc(s.runs, func(r *run) bool { return r.store == store }); i >= 0 {
		return s.runs[i]
	}
	return nil
}

// load returns the broker's part of a position, and whether this run reads what that one
// passed over: a sender that was not listed, or a version of the messages that was too new.
func (t *senderTable) load(position []byte) (broker []byte, grown bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.senders = map[string]*sender{}
	if position != nil {
		// Version 1 lacks continued and the offsets.
		stored := byte(positionVersion)
		if len(position) > 0 && position[0] == 1 {
			stored = 1
		}
		fields := wire.NewReader(position, stored)
		grown = fields.Uint() < version
		for range fields.Count() {
			s := &sender{name: fields.Text(), listed: fields.Bool()}
			for range fields.Count() {
				r := &run{store: fields.Text(), last: fields.Uint(), ended: fields.Bool()}
				r.continued, r.committed, s.runs = stored > 1 && fields.Bool(), r.last, append(s.runs, r)
			}
			if t.senders[s.name] = s; stored > 1 {
				s.next = fields.Int()
			}
		}
		if stored > 1 {
			t.rereadTo = fields.Int()
		}
		if broker = fields.Bytes(); fields.Err() != nil || fields.More() {
			return nil, false, errors.New("the stored position is from a newer Brume or another kind of input; " +
				"give this input a new name to start afresh")
		}
	}
	for _, name := range t.names {
		if t.senders[name] == nil {
			t.senders[name] = &sender{name: name}
		}
		grown = grown || !t.senders[name].listed
	}
	for name, s := range t.senders {
		_, s.listed = slices.BinarySearch(t.names, name)
	}
	return broker, grown, nil
}

func (t *senderTable) position(broker []byte) []byte {
	position := wire.Uint(wire.Uint([]byte{positionVersion}, version), uint64(len(t.senders)))
	for _, name := range slices.Sorted(maps.Keys(t.senders)) {
		s := t.senders[name]
		position = wire.Uint(wire.Bool(wire.String(position, name), s.listed), uint64(len(s.runs)))
		for _, r := range s.runs {
			position = wire.Bool(wire.Bool(wire.Uint(wire.String(position, r.store), r.last), r.ended), r.continued)
		}
		position = wire.Int(position, s.next)
	}
	return wire.Bytes(wire.Int(position, t.rereadTo), broker)
}

// open reads a message. It returns a nil sender for one that must be passed over, which it reports.
func (t *senderTable) open(message []byte, from record.Origin) (s *sender, h header, items []item) {
	h, body, err := parseHeader(message)
	switch s = t.senders[h.sender]; {
	case err != nil:
	case h.store == "" || h.verb != data && h.verb != ask:
		err = errDamaged
	case s == nil || !s.listed:
		err = fmt.Errorf("its sender %q is not among this input's senders, %q; "+
			"list it, or correct the other side's sender", h.sender, t.names)
	default:
		clear(t.items)
		if t.items, err = decodeItems(t.items[:0], h, body, &t.origins); err == nil {
			return s, h, t.items
		}
	}
	if t.passed++; time.Since(t.lastWarning) >= warnEvery {
		t.lastWarning = time.Now()
		t.log.Warn("passed over a message", "at", from.String(), "cause", err, "so_far", t.passed)
	}
	return nil, h, nil
}

// reached returns how far the items go that a message of a new run could follow on from.
func (s *sender) reached(h header) (last uint64) {
	if before := s.find(h.follows); before != nil {
		return before.last
	}
	for _, r := range s.runs { // It may follow one that is forgotten.
		last = max(last, r.last)
	}
	return last
}

// begin makes a new run the current one. Its last is short of the message's after if items are missing between them.
func (t *senderTable) begin(s *sender, h header) *run {
	r, before := &run{store: h.store, last: min(h.after, s.reached(h))}, s.find(h.follows)
	switch {
	case h.after > r.last || s.reached(header{}) == 0:
	case h.after == 0:
		t.log.Warn("a sender has begun anew, with fresh state",
			"sender", s.name, "store", h.store, "was", s.runs[0].store)
	case before == nil || before.continued || before.last > h.after:
		t.log.Warn("a sender goes on from an older copy of its state, and its records count as new; "+
			"if it is a clone that runs beside the original, give it a sender name of its own",
			"sender", s.name, "after", h.after)
	}
	if before != nil {
		before.continued = true
	}
	s.promote(r)
	return r
}

// promote makes a run the current one, and forgets the oldest.
func (s *sender) promote(current *run) {
	continued := 0
	others := slices.DeleteFunc(s.runs, func(r *run) bool {
		if r != current && r.continued {
			continued++
		}
		return r == current || r.continued && continued > maxContinued
	})
	s.runs = slices.Insert(others[:min(len(others), maxRuns-1)], 0, current)
}

// skip gives up on the items through a Seq, which can no longer be had.
func (t *senderTable) skip(s *sender, r *run, through uint64, why string) {
	t.log.Warn("going on from a sender's oldest record: "+why,
		"sender", s.name, "missing_from", r.last+1, "missing_through", through)
	r.last, r.ended = through, false
}

// live returns the senders that have not ended.
func (t *senderTable) live() []string {
	return slices.DeleteFunc(slices.Clone(t.names), func(name string) bool {
		return t.senders[name] != nil && t.senders[name].ended()
	})
}

// changedSenders returns a delivery if the live senders have changed. It has no records, since a
// sender must hold the watermark back until the last of its own have been through the engine.
func (t *senderTable) changedSenders() (d stream.Delivery, changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	live := t.live()
	changed = t.reported == nil || !slices.Equal(live, t.reported)
	t.reported = live
	return stream.Delivery{Partitions: live}, changed
}
