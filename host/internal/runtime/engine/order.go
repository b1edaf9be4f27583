package engine

import (
	"encoding/binary"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const heldVersion = 1

// An orderBuffer gives an actor with order = "time" its records by event time, then by edge. Each record waits in the
// store, in the space Held, until the watermark has passed it.
type orderBuffer struct {
	draft  *store.Draft
	prefix []byte
	// next numbers the records, to keep equal times in their order of arrival.
	next uint64
	// ports has the names of the actor's edges.
	ports []string
	buf   []byte
	// watermark is the time up to which records have been released, and timeline records how it rose in this step.
	watermark int64
	timeline  step
}

func newOrderBuffer(a *actor) (*orderBuffer, error) {
	h := &orderBuffer{draft: a.engine.draft, prefix: store.Held.Of(a.name), watermark: record.NoTime}
	s := a.engine.cache.store
	for _, edge := range a.from.edges {
		h.ports = append(h.ports, edge.name.String())
	}
	return h, store.Each(s, store.Prefix(h.prefix), func(key, _ []byte) error {
		if len(key) != len(h.prefix)+8+2+8 {
			return wire.ErrMalformed
		}
		h.next = max(h.next, binary.BigEndian.Uint64(key[len(key)-8:])+1)
		return nil
	})
}

// release stores the step's records, and passes the actor those that the watermark has passed, a part at a time.
// A late one is passed at its own position.
func (h *orderBuffer) release(a *actor, limit int64) error {
	late, err := h.admit(a, limit)
	slices.SortStableFunc(late, func(x, y arrival) int { return comparePositions(x.Record, y.Record) })
	pass := func(arrived arrival) {
		if err == nil {
			err = a.accept(arrived, h.watermark)
		}
	}
	for more := true; more && err == nil; {
		var ready []arrival
		ready, more, err = h.take(a)
		for _, arrived := range ready {
			for ; len(late) > 0 && comparePositions(late[0].Record, arrived.Record) < 0; late = late[1:] {
				pass(late[0])
			}
			pass(arrived)
		}
	}
	for _, arrived := range late {
		pass(arrived)
	}
	return err
}

// take removes the first records that the watermark has passed, and reports whether there are more.
func (h *orderBuffer) take(a *actor) (ready []arrival, more bool, err error) {
	taken, err := h.draft.Take(h.prefix, store.AppendTime(h.prefix, h.watermark), a.engine.cfg.limits.items)
	if err != nil {
		return nil, false, err
	}
	ready, records := make([]arrival, len(taken)), make([]heldRecord, len(taken))
	for i, c := range taken {
		rec := &records[i]
		if err := rec.parse(c.Value); err != nil {
			return nil, false, err
		}
		t, _, _ := store.CutTime(c.Key[len(h.prefix):])
		rec.Time, rec.Watermark, rec.Seq = t, t, a.reached(nil, t+1)
		rec.Device = a.device(nil) // Once sorted, the records count as one device's.
		// A record whose edge has been removed from the pipeline gets the first edge.
		ready[i] = arrival{Record: &rec.Record, edge: max(slices.Index(h.ports, string(rec.from)), 0), row: -1}
	}
	first, err := h.first()
	return ready, first <= h.watermark && first != record.EndOfTime, err
}

// admit stores the step's records, returns those that are late, and advances the watermark. With perDevice, one clock
// covers all keys, and is stored under the empty key.
func (h *orderBuffer) admit(a *actor, limit int64) (late []arrival, err error) {
	var clock store.KeyClock
	var e *entry
	if a.perDevice {
		if e, err = a.table.get(nil); err != nil {
			return nil, err
		}
		a.table.read(e, &a.table.scratch)
		clock, h.timeline.timeline = a.table.scratch.Clock, emptied(h.timeline.timeline)
	}
	for arrived := range a.from.all {
		watermark := min(arrived.Watermark, limit)
		if a.perDevice {
			watermark = a.observe(&clock, arrived.Record, min(watermark, a.ancestors.outputHoldAt(arrived.Seq)))
			if line := h.timeline.timeline; len(line) == 0 || line[len(line)-1].Watermark != watermark {
				h.timeline.timeline = append(line, record.Record{Seq: arrived.Seq, Watermark: watermark})
			}
		}
		if arrived.Time < max(watermark, a.floor) {
			rec := *arrived.Record
			rec.Watermark, arrived.Record = watermark, &rec
			late = append(late, arrived)
		} else if err := h.put(arrived); err != nil {
			return nil, err
		}
		if arrived.row%relieveEvery == relieveEvery-1 {
			if err := a.engine.relieve(false); err != nil {
				return nil, err
			}
		}
	}
	if h.watermark = a.inputWatermark(nil); !a.perDevice || a.ended() {
		return late, nil
	}
	if h.watermark = min(h.watermark, a.ancestors.outputHold()); clock == (store.KeyClock{}) {
		return late, nil // Any records in the buffer came under another watermark option.
	}
	if clock.Grace == 0 || a.step.releases {
		clock.Watermark = max(clock.Watermark, min(clock.Reached, h.watermark))
	}
	if quiet, ok := a.silence(); ok && a.step.measuresSilence {
		awaited, err := a.firstAwaited(record.NoTime)
		if err != nil {
			return nil, err
		}
		awaited = min(awaited, a.table.timers[expiryClock].next())
		if reached := quiet.watermark(&clock); reached >= awaited {
			clock.Watermark = max(clock.Watermark, reached)
		} else if awaited != record.EndOfTime {
			quiet.save(&clock, awaited)
		}
	}
	h.watermark, a.watermark = clock.Watermark, min(a.watermark, clock.Watermark)
	a.setClock(e, clock)
	return late, nil
}

// first returns the watermark that releases the first record, or EndOfTime.
func (h *orderBuffer) first() (int64, error) {
	first, err := h.draft.First(h.prefix, nil)
	if first.Key == nil {
		return record.EndOfTime, err
	}
	t, _, _ := store.CutTime(first.Key[len(h.prefix):])
	return add(t, 1), nil
}

func (h *orderBuffer) put(arrived arrival) error {
	payload, err := arrived.Bytes()
	if err != nil {
		return err
	}
	b := store.AppendTime(append(h.buf[:0], h.prefix...), arrived.Time)
	b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(b, uint16(arrived.edge)), h.next)
	keySize := len(b)
	b = wire.String(wire.String(append(b, heldVersion), h.ports[arrived.edge]), arrived.Origin.String())
	h.buf = record.AppendMeta(wire.Bytes(wire.Bytes(wire.Int(b, arrived.Arrival), arrived.Key), payload), arrived.Meta)
	both := slices.Clone(h.buf)
	h.draft.Flip(h.prefix, both[:keySize:keySize], both[keySize:])
	h.next++
	return nil
}

// A heldRecord is a record read back from an order buffer, with the port that it came from.
type heldRecord struct {
	record.Record
	source record.Source
	from   []byte
}

func (h *heldRecord) parse(value []byte) error {
	r := wire.NewReader(value, heldVersion)
	h.from, h.source.Name, h.Origin.Source = r.Bytes(), r.Text(), &h.source
	h.Arrival, h.Key, h.Payload, h.Meta = r.Int(), r.Bytes(), r.Bytes(), record.ReadMeta(&r, nil, nil)
	return r.Err()
}
