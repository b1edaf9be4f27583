package engine

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/record/decode"
	"github.com/brume-edge/brume/host/internal/store"
	"github.com/brume-edge/brume/host/internal/wire"
)

const dedupeVersion = 1

// A gap in the records ages the ids by at most this share of dedupe_for. So what a
// broker sends again after a long power cut is still known.
const dedupeGapShare = 4

// dedupe remembers the ids of an input's records. They live in the store, so memory stays bounded.
type dedupe struct {
	draft      *store.Draft
	ids, order []byte
	field      []string
	column     int
	life       int64
	// byTime says that a repeat has the event time of the first, give or take life.
	byTime bool

	// age is the clock that ids age by, and latest the event time that last moved it.
	age, latest int64
	changed     bool
	// oldest is at or before the age at which the oldest id was seen.
	oldest int64
	buf    []byte
}

// An idError says that a record has no usable id.
type idError struct{ error }

func newDedupe(in *input, column int) (*dedupe, error) {
	d := &dedupe{
		draft: in.engine.draft, ids: store.SeenIDs.Of(in.name), order: store.SeenOrder.Of(in.name),
		field: []string{in.spec.Dedupe}, column: column, life: int64(in.spec.DedupeFor), byTime: in.spec.Time != "",
		latest: record.NoTime,
	}
	stored, err := d.draft.Get(d.ids)
	if stored == nil {
		return d, err
	}
	r := wire.NewReader(stored, dedupeVersion)
	d.age, d.latest = r.Int(), r.Int()
	return d, r.Err()
}

func (d *dedupe) cut(changes []store.Change) []store.Change {
	if !d.changed {
		return changes
	}
	d.changed = false
	return append(changes, store.Change{Key: d.ids, Value: twoTimes(d.age, d.latest)})
}

func twoTimes(a, b int64) []byte {
	return wire.Int(wire.Int(append(make([]byte, 0, 21), dedupeVersion), a), b)
}

// seen reports whether the record is a repeat, and remembers it if not.
func (d *dedupe) seen(rec *record.Record, row []record.Value) (bool, error) {
	key, err := decode.AppendKey(store.AppendScoped(append(d.buf[:0], d.ids...), rec.Key), d.field, row[d.column:d.column+1])
	if err != nil {
		return false, idError{fmt.Errorf("dedupe: %w", err)}
	}
	if d.buf = key; rec.Time > d.latest {
		if d.latest != record.NoTime {
			d.age += int64(min(uint64(rec.Time-d.latest), uint64(d.life/dedupeGapShare)))
		}
		d.latest, d.changed = rec.Time, true
	}
	stored, err := d.draft.Get(key)
	if err != nil {
		return false, err
	}
	if stored != nil {
		r := wire.NewReader(stored, dedupeVersion)
		age, first := r.Int(), r.Int()
		near := !d.byTime || rec.Time < add(first, d.life) && rec.Time > add(first, -d.life)
		if r.Err() != nil || d.age-age < d.life && near {
			return true, r.Err()
		}
		d.draft.Set(nil, d.orderKey(age, key), nil)
	}
	d.draft.Set(nil, bytes.Clone(key), twoTimes(d.age, rec.Time))
	d.draft.Set(d.order, d.orderKey(d.age, key), indexed)
	return false, nil
}

func (d *dedupe) orderKey(age int64, key []byte) []byte {
	return append(store.AppendTime(slices.Grow(d.order, 8+len(key)), age), key[len(d.ids):]...)
}

// forget removes up to limit ids that are too old.
func (d *dedupe) forget(limit int) error {
	for ; limit > 0 && d.age-d.oldest >= d.life; limit-- {
		first, err := d.draft.First(d.order, nil)
		if first.Key == nil {
			return err
		}
		age, id, ok := store.CutTime(first.Key[len(d.order):])
		if !ok {
			return wire.ErrMalformed
		}
		if d.oldest = age; d.age-age >= d.life {
			d.draft.Set(nil, first.Key, nil)
			d.draft.Set(nil, slices.Concat(d.ids, id), nil)
		}
	}
	return nil
}
