package engine

import (
	"encoding/binary"
	"slices"

	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/store"
	"github.com/brume-edge/brume/host/internal/wire"
)

const heldVersion = 1

// A hold gives an actor with order = "time" its records in the order of their
// times, then of its edges. Each waits in the store until the watermark has passed it.
type hold struct {
	draft  *store.Draft
	prefix []byte
	// next numbers the records, to keep equal times in their order of arrival.
	next uint64
}

func newHold(draft *store.Draft, s store.Reader, node string) (*hold, error) {
	h := &hold{draft: draft, prefix: store.Held.Of(node)}
	return h, store.Each(s, store.Prefix(h.prefix), func(key, _ []byte) error {
		if len(key) != len(h.prefix)+8+2+8 {
			return wire.ErrMalformed
		}
		h.next = max(h.next, binary.BigEndian.Uint64(key[len(key)-8:])+1)
		return nil
	})
}

// sort takes the step's records, and returns those whose turn has come. One that
// is late already is not held.
func (h *hold) sort(a *actor, limit int64) ([]arrival, error) {
	var late, ready []arrival
	for arrived := range a.from.all {
		if arrived.Time < min(arrived.Watermark, limit) {
			late = append(late, arrived)
		} else if err := h.put(arrived, a.from.edges[arrived.edge].name.String()); err != nil {
			return nil, err
		}
	}
	for until := a.reach(nil); ; {
		first, err := h.draft.First(h.prefix, nil)
		if err != nil {
			return nil, err
		}
		if first.Key == nil {
			break
		}
		t, _, _ := store.CutTime(first.Key[len(h.prefix):])
		if t >= until {
			break
		}
		rec, from, err := parseHeld(first.Value)
		if err != nil {
			return nil, err
		}
		rec.Time, rec.Watermark, rec.Seq = t, t, a.step.reached(nil, t+1)
		ready = append(ready, arrival{Record: rec, edge: a.from.index(from), row: -1})
		h.draft.Flip(nil, first.Key, nil)
	}
	ready = append(ready, late...)
	slices.SortStableFunc(ready, func(x, y arrival) int { return comparePlaces(x.Record, y.Record) })
	return ready, nil
}

func (h *hold) put(arrived arrival, from string) error {
	payload, err := arrived.Bytes()
	if err != nil {
		return err
	}
	key := binary.BigEndian.AppendUint16(store.AppendTime(slices.Grow(h.prefix, 18), arrived.Time), uint16(arrived.edge))
	value := append(make([]byte, 0, len(payload)+len(arrived.Key)+64), heldVersion)
	value = wire.String(wire.String(value, from), arrived.Origin.String())
	value = wire.Meta(wire.Bytes(wire.Bytes(wire.Int(value, arrived.Arrival), arrived.Key), payload), arrived.Meta)
	h.draft.Flip(h.prefix, binary.BigEndian.AppendUint64(key, h.next), value)
	h.next++
	return nil
}

func parseHeld(value []byte) (rec *record.Record, from string, err error) {
	r := wire.NewReader(value, heldVersion)
	from = r.Text()
	rec = &record.Record{
		Origin:  record.Origin{Source: &record.Source{Name: r.Text()}},
		Arrival: r.Int(), Key: r.Bytes(), Payload: r.Bytes(), Meta: r.Meta(nil, nil),
	}
	return rec, from, r.Err()
}
